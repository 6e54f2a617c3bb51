# What the shipped models learn from: three public sets and the project's model-labelled grids, in 13 concepts.
# `root` holds siftflow/, msrc21/ and cocostuff/. Run from the checkout, which has labels/.
_target_: scenecov.data.join
name: scenery
root: null
concepts: [sky, water, grass, trunks, foliage, field, rocks, flowers, sand, snow, building, road, other]
sets:
  siftflow:
    _target_: scenecov.data.siftflow
    root: ${...root}
    test_list: TestSet1.txt
    concepts: ${...concepts}
    rest: other
    mapping:
      sun: sky
      moon: sky
      sea: water
      river: water
      mountain: [rocks, foliage, grass, snow]
      tree: [foliage, trunks]
      plant: [foliage, flowers]
      # Grass is green low growth, and field is golden or brown. The labellers went by no such rule; the grids do.
      grass: [grass, field]
      field: [grass, field, flowers]
      rock: rocks
      desert: sand
      window: building
      door: building
      balcony: building
      awning: building
      bridge: [building, other]
      sidewalk: road
      crosswalk: road
  grid:
    _target_: scenecov.data.grid
    root: ${...root}
    images: siftflow/Images
    labels: labels/siftflow_grid.csv
    grid: [10, 10]
    run_grid: ${oc.select:grid,null}
    test_list: labels/siftflow_grid_held_out.txt
    concepts: ${...concepts}
  msrc21:
    _target_: scenecov.data.masks
    root: ${...root}/msrc21
    test_list: labels/msrc21_held_out.txt
    categories: labels/msrc21_close_ups.csv
    concepts: ${...concepts}
    rest: other
    mapping:
      tree: [foliage, trunks]
      mountain: [rocks, foliage, grass, snow]
      flower: flowers
  cocostuff:
    _target_: scenecov.data.coco
    root: ${...root}/cocostuff
    test_list: val2017
    categories: labels/cocostuff_close_ups.csv
    concepts: ${...concepts}
    rest: other
    mapping:
      sky-other: sky
      clouds: sky
      fog: sky
      sea: water
      river: water
      water-other: water
      grass: [grass, field]
      straw: field
      tree: [foliage, trunks]
      branch: [foliage, trunks]
      bush: foliage
      leaves: foliage
      moss: [foliage, grass]
      plant-other: [foliage, flowers, grass]
      potted plant: [foliage, flowers, other]
      flower: flowers
      mountain: [rocks, foliage, grass, snow]
      hill: [rocks, foliage, grass, field]
      rock: rocks
      stone: rocks
      gravel: [rocks, sand, road]
      dirt: [sand, field, road]
      mud: [sand, field]
      pavement: road
      platform: [road, other]
      railroad: [road, other]
      building-other: building
      house: building
      skyscraper: building
      roof: building
      bridge: [building, other]
      wall-brick: [building, other]
      wall-stone: [building, other]
      wall-concrete: [building, other]
      window-other: [building, other]
      door-stuff: [building, other]
      # These say too little of what a surface is made of.
      ground-other: null
      playingfield: null
      waterdrops: null
      other: null
