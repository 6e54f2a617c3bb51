# Every scorer is fitted and scored. `method` names the one behind the saved model's category_scores.
method: svm
scored: cov  # or embedding
floor: null  # a photo whose best score is below this has no category
scorers:
  svm:
    _target_: scenecov.retrieval.CategorySVM
    C: 0.5
    gamma: null
  prototype:
    _target_: scenecov.retrieval.Prototypes
    distance: euclidean
  mahalanobis:
    _target_: scenecov.retrieval.Prototypes
    distance: mahalanobis
    shrinkage: 0.1
  combined:
    _target_: scenecov.retrieval.Combined
    first: ${..svm}
    second: ${..prototype}
  knn:
    _target_: scenecov.retrieval.NeighborVotes
    k: 30
