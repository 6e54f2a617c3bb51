defaults:
  - svm
  - _self_

method: mahalanobis
