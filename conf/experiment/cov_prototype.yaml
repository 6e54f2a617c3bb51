# @package _global_
defaults:
  - override /classifier: quick
  - override /retrieval: prototype

name: cov_prototype
