# @package _global_
# A narrower context net, with the training that makes it as good as classifier=context on histograms.
classifier:
  _target_: scenecov.concepts.ContextNet
  width: 64
  depth: 3
  root: true
  dropout: 0.1
  skip: 0.1
usual_epochs: 14
training:
  muon: true
  learning_rate: 2.0e-2
