# The first 48,000 steps of this run are what `default` starts from. For the pictures, see docs/model-card.md.
name: default
licence: Apache-2.0
confidence_threshold: 0.79
initial: default-warm
network: {name: compact, revision: 2, blocks: 1}
loss: {kind: cell}
data:
  crops:
    - {height: 192, width: 320, disparity_range: 48}
    - {height: 128, width: 384, disparity_range: 96}
    - {height: 256, width: 256, disparity_range: 48}
    - {height: 160, width: 384, disparity_range: 64}
    - {height: 192, width: 320, disparity_range: 48}
    - {height: 128, width: 384, disparity_range: 96}
    - {height: 96, width: 576, disparity_range: 192}
  batch_size: 2
  gpu_batch_size: 32
  tiles: 1024
  obstacles: 0.35
optimizer: {kind: muon, rate: 0.0008, weight_decay: 0.03, clip: 1, average: 4000}
schedule: {steps: 130000, warmup: 100, decay: 104000}
log_every: 500
checkpoint_every: 500
