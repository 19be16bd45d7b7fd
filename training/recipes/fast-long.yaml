# Trains the shipped fast model much further, with more traps. No shipped weights come from it yet.
name: fast
licence: Apache-2.0
confidence_threshold: 0.72
initial: fast
network: {name: lean, revision: 2}
loss: {kind: cell}
data:
  crops:
    - {height: 192, width: 320, disparity_range: 48}
    - {height: 128, width: 384, disparity_range: 96}
    - {height: 256, width: 256, disparity_range: 48}
    - {height: 128, width: 384, disparity_range: 64}
    - {height: 96, width: 576, disparity_range: 192}
  batch_size: 2
  gpu_batch_size: 32
  tiles: 1024
  extra_traps: 0.1
optimizer: {kind: muon, rate: 0.002, weight_decay: 0.03, clip: 1}
schedule: {steps: 120000, warmup: 100, decay: 96000}
compile: true
log_every: 400
checkpoint_every: 400
