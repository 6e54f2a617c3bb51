defaults:
  - svm
  - _self_

method: prototype
