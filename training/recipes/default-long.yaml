# Trains the shipped default model much further, with more traps. No shipped weights come from it yet.
name: default
licence: Apache-2.0
confidence_threshold: 0.8
initial: default
network: {name: compact, revision: 2}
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
optimizer: {kind: muon, rate: 0.0014, weight_decay: 0.03, clip: 1}
schedule: {steps: 110000, warmup: 100, decay: 88000}
compile: true
log_every: 200
checkpoint_every: 200
