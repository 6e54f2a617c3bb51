# @package _global_
# Only scenecov's own kernels: histograms, edges at several scales and visual words.
defaults:
  - override /features: fast

name: cov_fast
views:
  count: 2
training:
  learning_rate: 5.0e-3
