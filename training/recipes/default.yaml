# The weights of the default model. They also had a folder of pictures: see docs/model-card.md.
name: default
licence: Apache-2.0
confidence_threshold: 0.78
seed: 1
initial: default-base
network: {name: compact, revision: 2, blocks: 1}
loss: {kind: cell}
data:
  crops:
    - {height: 256, width: 448, disparity_range: 48}
    - {height: 128, width: 384, disparity_range: 96}
    - {height: 288, width: 320, disparity_range: 48}
    - {height: 160, width: 384, disparity_range: 64}
    - {height: 192, width: 320, disparity_range: 48}
    - {height: 128, width: 384, disparity_range: 96}
    - {height: 96, width: 576, disparity_range: 192}
  batch_size: 2
  gpu_batch_size: 32
  tiles: 1024
  homes: 0.45
  obstacles: 0.25
optimizer: {kind: muon, rate: 0.00065, weight_decay: 0.03, clip: 1, average: 4000}
schedule: {steps: 84000, warmup: 100, decay: 76000}
log_every: 500
checkpoint_every: 500
