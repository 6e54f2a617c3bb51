_target_: scenecov.concepts.KNNClassifier
k: 30
