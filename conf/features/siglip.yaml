_target_: scenecov.features.word_space.SigLIPRegions
whole: 0.15  # how much of the photo's own vector is added to each region's
