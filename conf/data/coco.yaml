_target_: scenecov.data.coco
name: coco
root: null
annotations: null  # by default, every JSON file in ROOT/annotations
images: .
concepts: null
mapping: null
rest: null
categories: null
groups: null
test_list: null
