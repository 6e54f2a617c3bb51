# @package _global_
defaults:
  - opencv
  - _self_

points:
  library: kornia
