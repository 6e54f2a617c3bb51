defaults:
  - _self_
  - launcher
  - data: demo

model: accurate  # a shipped name, a saved model's folder, or a run's folder
name: null  # of its row; by default, the model's or its folder's
trust: []  # packages whose classes the model may need
output_dir: null  # by default outputs/NAME-DATA-N
cache_dir: null  # by default $SCENECOV_CACHE, or the user's cache folder
device: auto
precision: auto  # float32, bfloat16 or float16
batch_size: null

trained_on: skip  # or score: what becomes of photos that the model was trained on, and their copies
category_mapping: null  # the model's name for a category of the data, as in {beach: coast}
search:  # null leaves query by example out, and with it the photos outside a test list
  _target_: scenecov.retrieval.ExampleSearch
  backend: torch  # or faiss
  expand: 0
