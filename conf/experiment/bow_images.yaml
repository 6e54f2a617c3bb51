# @package _global_
# Alqasrawi's Tables 4 to 6: query by example on 14 representations of the whole image.
defaults:
  - /bow
  - override /classifier: null
  - override /retrieval: example

name: bow_images
classifier: null
grid: [1, 1]
label_grid: [10, 10]  # for the COV row
halves: false
parts:
  PColMom_L0: ${parts.ColMom}
  PColMom_L2: {_target_: scenecov.features.ColorMoments, pyramid: 2, grey: "${grey}"}
  WPColMom_L2: {_target_: scenecov.features.WeightedColorMoments, moments: "${parts.PColMom_L2}", points: "${keypoints}"}
  PUBOW_L1: {_target_: scenecov.features.WordHistogram, vocabulary: "${parts.universal}", pyramid: 1, root: "${root}"}
  PUBOW_L2: {_target_: scenecov.features.WordHistogram, vocabulary: "${parts.universal}", pyramid: 2, root: "${root}"}
  PIBOW_L1: {_target_: scenecov.features.WordHistogram, vocabulary: "${parts.integrated}", pyramid: 1, root: "${root}"}
  PIBOW_L2: {_target_: scenecov.features.WordHistogram, vocabulary: "${parts.integrated}", pyramid: 2, root: "${root}"}
rows:
  COV:
    optional: true  # only where there are region labels
    classifier: annotated
    pooling: {_target_: scenecov.concepts.COVPool, areas: 1}
    embedding: {_target_: scenecov.retrieval.UnitCOV}
  ColHist:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.ColHist}"]}
  PColMom_L0:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.PColMom_L0}"]}
  DWT:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.DWT}"]}
  ColHist+DWT:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.ColHist}", "${parts.DWT}"]}
  PColMom_L2:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.PColMom_L2}"]}
  UBOW:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.UBOW}"]}
  IBOW:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.IBOW}"]}
  PUBOW_L1:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.PUBOW_L1}"]}
  PUBOW_L2:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.PUBOW_L2}"]}
  PUBOW_L2+PColMom_L2:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.PUBOW_L2}", "${parts.PColMom_L2}"]}
  PIBOW_L1:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.PIBOW_L1}"]}
  PIBOW_L2:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.PIBOW_L2}"]}
  PIBOW_L2+PColMom_L2:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.PIBOW_L2}", "${parts.PColMom_L2}"]}
  PIBOW_L2+WPColMom_L2:
    features: {_target_: scenecov.features.Join, unit_length: true, parts: ["${parts.PIBOW_L2}", "${parts.WPColMom_L2}"]}
captions:
  map: Tables 4 to 6
  map_at_50: Tables 4 to 6
  curves_mean: Figures 6 to 8
