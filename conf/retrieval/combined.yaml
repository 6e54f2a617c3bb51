defaults:
  - svm
  - _self_

method: combined
