_target_: scenecov.concepts.ContextNet
width: 96
depth: 3
root: true
dropout: 0.1
skip: 0.1
