_target_: scenecov.data.siftflow
name: siftflow_natural
root: null
keep: [coast, forest, mountain, opencountry]
concepts: [sky, water, grass, foliage, field, rocks, sand]
mapping:
  sun: sky
  moon: sky
  sea: water
  river: water
  tree: foliage
  plant: foliage
  mountain: rocks
  rock: rocks
  desert: sand
rest: null
groups: null
test_list: null
