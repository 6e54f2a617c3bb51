# @package _global_
# The first model of `make models`. Its answers on plain photos are labels for the shipped models, in every view.
defaults:
  - override /data: scenery
  - override /features: encoder_color

name: ship_teacher
views: {count: 9, twins: true, crop: 0.5, dusk: 0.1, grey: 0.15, blur: 0.12, shade: 0.3, haze: 0.15, stops: 1.3}
memory_gb: 10
classifier: {width: 128, depth: 2, root: false, dropout: 0.2}
training: {muon: true, learning_rate: 6.0e-3, balance: 0.2, batch_size: 32}
trainer: {max_epochs: 9}
retrieval:
  scorers: {prototype: null, mahalanobis: null, combined: null, knn: null}
