# @package _global_
# The parts that Alqasrawi's representations are made of ("Bridging the Gap between Local Semantic Concepts and Bag
# of Visual Words for Natural Scene Image Retrieval").
defaults:
  - points: dense

words: 200
root: true  # take the square roots of word counts
parts:
  universal:
    _target_: scenecov.features.Vocabulary
    points: ${points}
    words: ${words}
    halves: ${halves}
    seed: ${seed}
  integrated:
    _target_: scenecov.features.Vocabulary
    points: ${points}
    words: ${words}
    halves: ${halves}
    seed: ${seed}
    per_category: true
    sample: 20000
  ColHist: {_target_: scenecov.features.HSVHistogram, grid: "${grid}", grey: "${grey}"}
  ColMom: {_target_: scenecov.features.ColorMoments, grid: "${grid}", grey: "${grey}"}
  DWT: {_target_: scenecov.features.Wavelet, grid: "${grid}", grey: "${grey}"}
  UBOW: {_target_: scenecov.features.WordHistogram, vocabulary: "${parts.universal}", grid: "${grid}", root: "${root}"}
  IBOW: {_target_: scenecov.features.WordHistogram, vocabulary: "${parts.integrated}", grid: "${grid}", root: "${root}"}
