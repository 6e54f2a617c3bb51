defaults:
  - _self_
  - launcher

output_dir: null  # by default outputs/benchmark-N
only: null  # a row's name, or a list of them
full: false  # every row, on every batch, size and kind of photo
photos: null  # a folder of your own photos; by default, drawn scenes
siftflow: null  # SIFT Flow's folder, for the row main_job; by default, drawn scenes
compile: null  # whether the peers' networks are tried under torch.compile too; by default, with full
device: auto
threads: null  # by default torch's
sizes: null  # [[height, width], ...], in place of the usual ones
batches: null
layouts: null  # planar, interleaved
kinds: null  # photos, flat, noise
repeats: 5
seconds: 0.08  # the least length of one repeat
against: null  # an earlier run's folder, to compare with
compare: null  # two earlier runs' folders: compare them and time nothing
