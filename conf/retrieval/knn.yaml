defaults:
  - svm
  - _self_

method: knn
