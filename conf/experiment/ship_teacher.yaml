# @package _global_
# The first model of `make models`. Its answers on plain photos are labels for the shipped models, in every view.
defaults:
  - override /data: scenery
  - override /features: encoder_color

name: ship_teacher
views: {count: 9, twins: true, crop: 0.5, dusk: 0.1, grey: 0.15, blur: 0.12, shade: 0.3, haze: 0.15, stops: 1.3}
memory_gb: 6
classifier: {width: 128, depth: 2, root: false, dropout: 0.2}
training: {learning_rate: 3.0e-3, balance: 0.3, batch_size: 32}
trainer: {max_epochs: 12}
retrieval:
  scorers: {prototype: null, mahalanobis: null, combined: null, knn: null}
