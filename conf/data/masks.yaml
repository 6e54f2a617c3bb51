_target_: scenecov.data.masks
name: masks
root: null
images: null  # by default images, or where a tool's export keeps them
masks: null  # by default masks, likewise
labelmap: null  # by default labelmap.txt, likewise
orientation: null  # upright or stored: how photos with an EXIF turn were labelled
concepts: null
mapping: null
rest: null
categories: null
groups: null
test_list: null
