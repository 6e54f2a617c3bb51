_target_: scenecov.data.grid
name: grid
root: null
labels: labels.csv
images: .
grid: null  # [rows, cols] of a file that does not state its grid
run_grid: ${oc.select:grid,null}  # the top-level key
concepts: null
mapping: null
categories: null
groups: null
test_list: null
