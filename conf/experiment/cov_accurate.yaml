# @package _global_
# A frozen DINOv2-S under the context net, beside what the encoder's own embedding retrieves and ranks.
defaults:
  - override /features: encoder
  - override /embedding: joint

name: cov_accurate
size: ["${features.size}", "${features.size}"]
features:
  size: 210
views:
  count: 2
classifier:
  root: false
  depth: 1
  dropout: 0.2
training:
  learning_rate: 3.0e-3
  balance: 0.4
trainer:
  max_epochs: 6
embedding:
  dimensions: 16
  appearance: 0.65
retrieval:
  scored: embedding
search:
  expand: 60
parts:
  mean: {_target_: scenecov.retrieval.MeanFeatures}
  plain_search: {_target_: scenecov.retrieval.ExampleSearch, backend: "${search.backend}"}
  no_scorers: {method: null, scored: cov, scorers: {}}
  plain_svm:  # LIBSVM's usual C, not tuned
    method: svm
    scored: embedding
    scorers: {svm: {_target_: scenecov.retrieval.CategorySVM, C: 1.0}}
rows:
  cov_accurate: {}
  unexpanded:
    search: ${parts.plain_search}
  plain_cov:
    embedding: null
    search: ${parts.plain_search}
  encoder:
    optional: true
    classifier: null
    embedding: ${parts.mean}
    retrieval: ${parts.plain_svm}
    search: ${parts.plain_search}
  encoder_expanded:
    optional: true
    classifier: null
    embedding: ${parts.mean}
    retrieval: ${parts.no_scorers}
