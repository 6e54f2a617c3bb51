# What model.segment draws masks with. It is trained on the masks' pixels, after the classifier.
network:
  _target_: scenecov.concepts.MaskDecoder
  width: 32
  size: 160
max_epochs: 8
training:
  learning_rate: 4.0e-3
  batch_size: 16
