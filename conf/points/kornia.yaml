defaults:
  - opencv
  - _self_

library: kornia
