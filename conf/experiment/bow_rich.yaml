# @package _global_
# Beyond the paper, still with no region labels and no pretrained network: RootSIFT at three scales, and colour.
defaults:
  - override /retrieval: example

name: bow_rich
classifier: null
rows:
  bow_rich:
    features:
      _target_: scenecov.features.Join
      unit_length: true
      weights: [1.0, 0.35]
      parts:
        - _target_: scenecov.features.WordHistogram
          pyramid: 2
          root: true
          vocabulary:
            _target_: scenecov.features.Vocabulary
            words: 400
            fit_photos: 300
            seed: ${seed}
            points: {_target_: scenecov.features.DenseSIFT, step: 8, patches: [8, 16, 32], root: true}
        - {_target_: scenecov.features.ColorMoments, pyramid: 2, grey: "${grey}"}
