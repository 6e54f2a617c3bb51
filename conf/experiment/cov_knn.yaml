# @package _global_
defaults:
  - override /retrieval: knn

name: cov_knn
