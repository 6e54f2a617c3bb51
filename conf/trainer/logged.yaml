defaults:
  - default
  - _self_

checkpoints: true
log_every_n_steps: 10
logger:
  _target_: lightning.pytorch.loggers.CSVLogger
