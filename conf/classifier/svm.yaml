_target_: scenecov.concepts.SVMClassifier
C: 8.0
gamma: 0.5
landmarks: 1024
seed: ${seed}
