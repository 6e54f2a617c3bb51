# @package _global_
defaults:
  - override /retrieval: svm

name: cov_svm
