_target_: scenecov.features.Join
parts:
  - _target_: scenecov.features.HSIEdgeHistogram
  - {_target_: scenecov.features.EdgeHistogram, bins: 8, threshold: 8.0}
  - {_target_: scenecov.features.EdgeHistogram, bins: 8, threshold: 128.0}
  - _target_: scenecov.features.Rescaled
    factor: 2
    feature: {_target_: scenecov.features.EdgeHistogram, bins: 16}
  - _target_: scenecov.features.Rescaled
    factor: 4
    feature: {_target_: scenecov.features.EdgeHistogram, bins: 16}
  - _target_: scenecov.features.MeanColor
  - _target_: scenecov.features.WordHistogram
    vocabulary:
      _target_: scenecov.features.Vocabulary
      words: 128
      seed: ${seed}
      points:
        _target_: scenecov.features.DenseSIFT
        step: ${oc.select:sift.step,4}
        patches: ["${oc.select:sift.patch,16}"]
        root: true
