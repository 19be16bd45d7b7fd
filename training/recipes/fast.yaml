# The weights of the fast model. They also had a folder of pictures: see docs/model-card.md.
name: fast
licence: Apache-2.0
confidence_threshold: 0.7
initial: fast-warm
network: {name: lean, revision: 2}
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
optimizer: {kind: muon, rate: 0.0012, weight_decay: 0.03, clip: 1, average: 4000}
schedule: {steps: 160000, warmup: 100, decay: 128000}
log_every: 500
checkpoint_every: 500
