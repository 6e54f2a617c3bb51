_target_: scenecov.features.DenseSIFT
step: 8
patches: [16]
min_contrast: 0.0
root: false
