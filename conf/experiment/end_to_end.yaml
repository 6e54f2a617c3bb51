# @package _global_
# A retrieval loss on the COV trains the classifier too. Compare with training.retrieval=0.
defaults:
  - override /trainer: logged

name: end_to_end
training:
  retrieval: 0.5
  batch_size: 32
trainer:
  max_epochs: -1
  max_steps: 800  # the same amount of training however many photos have labels
