# @package _global_
# The model "accurate". `make models DATA=DIR` builds it, with ship_teacher's model as teacher, and puts it in the package.
defaults:
  - ship_teacher
  - override /decoder: light
  - override /embedding: joint

name: ship_accurate
training:
  steadiness: 1.0
  favour: {sand: 0.5, field: 1.0, flowers: 1.0}  # rare, and so most often missed
trainer: {max_epochs: 24}
retrieval:
  scored: embedding
  floor: -0.6
  scorers: {svm: {C: 2.0}}
