# A small network that is trained with the classifier, and coarse histograms. They share one small copy of the photo.
_target_: scenecov.features.Rescaled
size: 112
feature:
  _target_: scenecov.features.Join
  parts:
    - {_target_: scenecov.features.SmallNet, size: "${....size}", blocks: 6}
    - {_target_: scenecov.features.HSIEdgeHistogram, bins: [12, 6, 8], edge_bins: 8}
    - {_target_: scenecov.features.MeanColor}
