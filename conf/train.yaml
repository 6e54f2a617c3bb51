defaults:
  - _self_
  - launcher
  - data: demo
  - features: hsi_edge
  - classifier: context
  - decoder: none
  - pooling: soft
  - embedding: null
  - retrieval: svm
  - trainer: default

name: cov_svm
output_dir: null  # by default outputs/NAME-DATA-N
cache_dir: null  # by default $SCENECOV_CACHE, or the user's cache folder
device: auto
memory_gb: 4  # training features beyond this stream from the cache
side_by_side: true  # under Linux, forked processes prepare the photos, and on a CPU run a context net's folds
stacked: false  # train the context nets of all folds as one batched model, which is meant for a GPU
cuda_graph: true  # on CUDA, replay that model's steps as a graph

folds: 10
max_folds: null  # run only the first few
validation: false  # set the first fold aside and split the rest again, for choosing settings
split_seed: 0
seed: 0

size: [256, 256]  # every photo is resized to this height and width
grid: [10, 10]  # rows and columns of regions; scenecov's own parts take it, unless their config gives another
label_grid: ${grid}  # that of the region labels; it can differ only if no row has a classifier
concepts: null  # names for classifier=text, where the data has no region labels
grey: null  # whether colour features keep brightness alone; by default, if every photo is grey
views:
  count: 6
  crop: 0.7
  color: 0.2
  dusk: 0.0
  grey: 0.0
  blur: 0.0
  shade: 0.0
  haze: 0.0
  stops: 0.0
  twins: false

decoder: null
embedding: null
search:
  _target_: scenecov.retrieval.ExampleSearch
  backend: torch  # or faiss
  expand: 0

training:
  muon: false  # train the classifier's hidden matrices by Muon, not AdamW
  learning_rate: 1.0e-2
  weight_decay: 0.1
  batch_size: 16
  balance: 0.3
  favour: {}  # added to some concepts' log odds, as in +training.favour.sand=1
  retrieval: 0.0  # the weight of the retrieval loss
  temperature: 0.1
  features_rate: 2.0e-5  # the learning rate of a fine-tuned encoder
  jitter: 0.0  # with trained features: mirror batches at random, and move exposure by up to this many stops
  imitation: 0.0  # the weight of learning to predict a teacher's features
  steadiness: 0.0  # the weight of saying the same in another light; it needs views.twins
region_labels: 1.0  # the share of training photos whose region labels are used
init: null  # a saved model to start from
teacher: null  # a saved model whose answers settle what the masks leave open
trust: []  # packages whose classes those models may need

pixel_metrics: null  # by default they are measured, except in long tables
rows: null  # several methods side by side, each with its own values for some of the keys above
only: null  # a row, or a list of rows, to run alone
save_model: true
captions: {}
