# @package _global_
defaults:
  - override /retrieval: prototype

name: cov_prototype
