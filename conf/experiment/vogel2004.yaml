# @package _global_
# Vogel and Schiele, "Natural Scene Retrieval based on a Semantic Modeling Step", 2004.
defaults:
  - /classifier@parts.knn: knn
  - /classifier@parts.svm: svm
  - /retrieval@parts.baseline: svm
  - override /pooling: hard

name: vogel2004
parts:
  baseline:  # histograms need a harder margin than COVs do; this is the paper's only stated C
    scorers: {svm: {C: 8.0}}
rows:
  annotated:
    classifier: annotated
    pooling: {_target_: scenecov.concepts.COVPool, areas: "${pooling.areas}"}
  classified_knn:
    classifier: ${parts.knn}
  classified_svm:
    classifier: ${parts.svm}
  global_156:
    classifier: null
    retrieval: ${parts.baseline}
    features: {_target_: scenecov.features.HSIEdgeHistogram, grid: [1, 1]}
  global_468:
    classifier: null
    retrieval: ${parts.baseline}
    features: {_target_: scenecov.features.HSIEdgeHistogram, grid: [3, 1]}
captions:
  confusion: Table 1
  eer_prototype: Table 2
  eer_svm: Table 3
  curves_prototype: Figure 3
  curves_svm: Figure 4
