# @package _global_
# Vogel and Schiele's method with no region labels, beside classifiers that are trained on them and SigLIP 2's own vector.
defaults:
  - /classifier@parts.context: context
  - /classifier@parts.svm: svm
  - /features@parts.histograms: hsi_edge
  - /pooling@parts.votes: hard
  - override /features: siglip
  - override /classifier: text

name: cov_zero_shot
views:
  count: 1
training:
  learning_rate: 3.0e-3
  balance: 0.4
trainer:
  max_epochs: 6
parts:
  context: {root: false, depth: 1, dropout: 0.2}  # as in cov_accurate
  votes:
    areas: ${pooling.areas}
  photo: {_target_: scenecov.features.word_space.SigLIPPhoto}
rows:
  cov_zero_shot: {}
  names_alone:
    classifier:
      _target_: ${classifier._target_}
      usual_synonyms: false
      prompts: ${classifier.prompts}
      temperature: ${classifier.temperature}
  trained:
    optional: true
    classifier: ${parts.context}
  paper:
    optional: true
    features: ${parts.histograms}
    classifier: ${parts.svm}
    pooling: ${parts.votes}
  whole_photo:
    optional: true
    features: ${parts.photo}
    classifier: null
    embedding: null
    retrieval:
      method: svm
      scored: embedding
      scorers: {svm: {_target_: scenecov.retrieval.CategorySVM, C: 4.0}}
captions:
  confusion: Table 1
  eer_prototype: Table 2
  eer_svm: Table 3
  curves_prototype: Figure 3
  curves_svm: Figure 4
