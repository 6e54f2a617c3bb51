# @package _global_
# The model "fast". `make models DATA=DIR` builds it, with "accurate" as teacher, and puts it in the package.
defaults:
  - ship_accurate
  - override /features: small_net

name: ship_fast
classifier: {width: 96, depth: 2, dropout: 0.05}
training: {learning_rate: 5.0e-3, features_rate: 8.0e-4, weight_decay: 0.05, jitter: 0.7}
trainer: {max_epochs: 32}
