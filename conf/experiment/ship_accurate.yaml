# @package _global_
# The model "accurate". `make models DATA=DIR` builds it, with ship_teacher's model as teacher, and puts it in the package.
defaults:
  - ship_teacher
  - override /decoder: light
  - override /embedding: joint

name: ship_accurate
training: {balance: 0.2}
trainer: {max_epochs: 16}
retrieval:
  scored: embedding
  floor: -0.6
  scorers: {svm: {C: 2.0}}
