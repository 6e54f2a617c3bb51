_target_: scenecov.data.demo
name: demo
per_category: 30
seed: 0
groups: null
test_list: null
