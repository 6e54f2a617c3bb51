# @package _global_
# The model "fast". `make models DATA=DIR` builds it, with ship_teacher's model as teacher, and puts it in the package.
defaults:
  - ship_accurate
  - override /features: small_net

name: ship_fast
classifier: {width: 96, depth: 2, dropout: 0.05}
training:
  features_rate: 8.0e-4
  weight_decay: 0.05
  jitter: 0.7
  imitation: 3.0
  steadiness: 0.0
  favour: {sand: 1.0, foliage: 0.3}
trainer: {max_epochs: 48}
