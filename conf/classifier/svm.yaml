_target_: scenecov.concepts.SVMClassifier
C: 8.0
gamma: null  # 0.5, or less for features that lie far apart
landmarks: 1024
seed: ${seed}
