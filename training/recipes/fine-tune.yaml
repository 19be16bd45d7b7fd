# The shipped network, trained further on your own pairs. See docs/fine-tuning.md.
name: fine-tuned
initial: default
loss: {kind: cell}
data:
  datasets: [{path: data/mine, split: train}]
  crops: [{height: 128, width: 384, disparity_range: 128}]
  batch_size: 2
  gpu_batch_size: 16
  # Generated scenes keep what your pairs cannot teach: sharp edges, and when not to answer.
  scene_share: 0.25
  tiles: 128
optimizer: {kind: muon, rate: 0.0005, clip: 1}
schedule: {steps: 2000, warmup: 20, decay: 1000}
validation:
  datasets: [{path: data/mine, split: val}]
  every: 500
