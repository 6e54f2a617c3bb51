# @package _global_
# See peer_points.py.
defaults:
  - override /retrieval: example

name: descriptors
folds: 3
rows:
  ours:
    classifier: null
    features:
      _target_: scenecov.features.Join
      unit_length: true
      parts:
        - _target_: scenecov.features.WordHistogram
          pyramid: 2
          root: true
          vocabulary: {_target_: scenecov.features.Vocabulary, points: {_target_: scenecov.features.DenseSIFT}}
  OpenCV:
    classifier: null
    features:
      _target_: scenecov.features.Join
      unit_length: true
      parts:
        - _target_: scenecov.features.WordHistogram
          pyramid: 2
          root: true
          vocabulary: {_target_: scenecov.features.Vocabulary, points: {_target_: peer_points.PeerSIFT, library: opencv}}
  kornia:
    classifier: null
    features:
      _target_: scenecov.features.Join
      unit_length: true
      parts:
        - _target_: scenecov.features.WordHistogram
          pyramid: 2
          root: true
          vocabulary: {_target_: scenecov.features.Vocabulary, points: {_target_: peer_points.PeerSIFT, library: kornia}}
