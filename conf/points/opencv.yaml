# @package _global_
# Difference-of-Gaussian keypoints, as in Alqasrawi's paper.
points:
  _target_: scenecov.features.KeypointSIFT
  library: opencv
  max_points: 1024
  contrast_threshold: 0.0
keypoints: ${points}
