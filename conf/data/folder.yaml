_target_: scenecov.data.folder
name: folder
root: null
groups: null
test_list: null
