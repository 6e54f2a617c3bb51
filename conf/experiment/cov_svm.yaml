# @package _global_
defaults:
  - override /classifier: quick
  - override /retrieval: svm

name: cov_svm
