# @package _global_
defaults:
  - override /classifier: quick
  - override /retrieval: knn

name: cov_knn
