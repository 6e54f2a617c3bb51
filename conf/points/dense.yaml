# @package _global_
points:
  _target_: scenecov.features.DenseSIFT
  step: 8
  patches: [16]
  min_contrast: 0.0
  root: false
# Whose density weights the colour moments: the points that have contrast.
keypoints:
  _target_: scenecov.features.DenseSIFT
  step: ${points.step}
  min_contrast: 2.0
