_target_: scenecov.retrieval.JointEmbedding
dimensions: 32
appearance: 0.5
root: false
