# @package _global_
# The model "fast". `make models DATA=DIR` builds it and puts it in the package.
defaults:
  - override /data: scenery
  - override /features: fast
  - override /embedding: joint

name: ship_fast
views: {count: 6, crop: 0.5, dusk: 0.2, grey: 0.1, blur: 0.15}
sift: {step: 6, patch: 12}  # under half of the points of cov_fast, and as good in validation
memory_gb: 6
classifier: {width: 128, depth: 4}
training: {learning_rate: 5.0e-3, balance: 0.25, batch_size: 32}
trainer: {max_epochs: 36}
embedding: {root: true, appearance: 0.35}
retrieval:
  scored: embedding
  floor: -0.6
  scorers: {svm: {C: 2.0}, prototype: null, mahalanobis: null, combined: null, knn: null}
