# A further stage for the fast model, which is still being run. For the pictures, see docs/model-card.md.
name: fast
licence: Apache-2.0
confidence_threshold: 0.7
seed: 2
initial: fast
network: {name: lean, revision: 2}
loss: {kind: cell}
data:
  crops:
    - {height: 256, width: 448, disparity_range: 48}
    - {height: 192, width: 448, disparity_range: 96}
    - {height: 288, width: 320, disparity_range: 48}
    - {height: 224, width: 384, disparity_range: 64}
    - {height: 192, width: 320, disparity_range: 48}
    - {height: 128, width: 384, disparity_range: 96}
    - {height: 96, width: 576, disparity_range: 192}
  batch_size: 2
  gpu_batch_size: 32
  tiles: 1024
  homes: 0.25
  traffic: 0.08
  obstacles: 0.3
optimizer: {kind: muon, rate: 0.0005, weight_decay: 0.03, clip: 1, average: 4000}
schedule: {steps: 90000, warmup: 200, decay: 85000}
log_every: 500
checkpoint_every: 500
