_target_: scenecov.data.coco
name: coco
root: null
annotations: null  # by default, the COCO files in ROOT/annotations, or else in ROOT
images: .
orientation: null  # upright or stored: how photos with an EXIF turn were labelled
concepts: null
mapping: null
rest: null
categories: null
groups: null
test_list: null
