# @package _global_
# The model "accurate". `make models DATA=DIR` builds it and puts it in the package.
defaults:
  - override /data: scenery
  - override /features: encoder_color
  - override /embedding: joint

name: ship_accurate
views: {count: 4, crop: 0.5, dusk: 0.2, grey: 0.1, blur: 0.15}
classifier: {width: 128, depth: 2, root: false, dropout: 0.2}
training: {learning_rate: 3.0e-3, balance: 0.25, batch_size: 32}
trainer: {max_epochs: 12}
retrieval:
  scored: embedding
  floor: -0.6
  scorers: {svm: {C: 2.0}, prototype: null, mahalanobis: null, combined: null, knn: null}
