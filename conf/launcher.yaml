# @package _global_
# Runs write their own outputs, so Hydra writes nothing but a sweep's record, in a folder of its own.
defaults:
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${either:${output_dir},outputs/sweep-${now:%Y%m%d-%H%M%S}}/.hydra/${now:%Y%m%d-%H%M%S}
    subdir: .
