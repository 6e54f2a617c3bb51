defaults:
  - siftflow_natural
  - _self_

name: siftflow
keep: null
concepts: [sky, water, grass, foliage, field, rocks, sand, building, road, other]
mapping:
  window: building
  door: building
  balcony: building
  awning: building
  sidewalk: road
  crosswalk: road
rest: other
