# A small network that is trained with the classifier, and coarse histograms. Both look at the photo at half its size.
_target_: scenecov.features.Rescaled
factor: 2
feature:
  _target_: scenecov.features.Join
  parts:
    - {_target_: scenecov.features.SmallNet, size: 128, blocks: 5}
    - {_target_: scenecov.features.HSIEdgeHistogram, bins: [12, 6, 8], edge_bins: 8}
    - {_target_: scenecov.features.MeanColor}
