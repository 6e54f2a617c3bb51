# @package _global_
# Alqasrawi's Table 3: regions annotated from 14 representations, then query by example on the hard COV.
# classifier=knn annotates by k-NN.
defaults:
  - /bow
  - override /classifier: svm
  - override /pooling: hard
  - override /embedding: cov
  - override /retrieval: example

name: bow_regions
halves: true  # a vocabulary and a classifier for each half of the photo
pooling:
  areas: 1
rows:
  COV:
    classifier: annotated
    pooling: {_target_: scenecov.concepts.COVPool, areas: "${pooling.areas}"}
  ColHist:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.ColHist}"]}
  ColMom:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.ColMom}"]}
  DWT:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.DWT}"]}
  ColHist+DWT:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.ColHist}", "${parts.DWT}"]}
  UBOW:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.UBOW}"]}
  IBOW:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.IBOW}"]}
  UBOW+ColHist:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.UBOW}", "${parts.ColHist}"]}
  UBOW+ColMom:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.UBOW}", "${parts.ColMom}"]}
  UBOW+DWT:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.UBOW}", "${parts.DWT}"]}
  UBOW+ColHist+DWT:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.UBOW}", "${parts.ColHist}", "${parts.DWT}"]}
  IBOW+ColHist:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.IBOW}", "${parts.ColHist}"]}
  IBOW+ColMom:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.IBOW}", "${parts.ColMom}"]}
  IBOW+DWT:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.IBOW}", "${parts.DWT}"]}
  IBOW+ColHist+DWT:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.IBOW}", "${parts.ColHist}", "${parts.DWT}"]}
captions:
  map: Table 3
  map_at_50: Table 3
  curves_example: Figure 4
  curves_mean: Figure 5
