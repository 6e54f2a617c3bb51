# DINOv2 is trained to overlook colour, which is much of what parts snow from rock and grass from field.
_target_: scenecov.features.Join
parts:
  - {_target_: scenecov.features.Encoder, name: vit_small_patch14_dinov2.lvd142m, size: 140, stored: false, middle: 5}
  - {_target_: scenecov.features.HSIEdgeHistogram, bins: [12, 6, 8], edge_bins: 8}
  - {_target_: scenecov.features.MeanColor}
