# The weights of the default model. They also had a folder of pictures: see docs/model-card.md.
name: default
licence: Apache-2.0
confidence_threshold: 0.8
initial: default-0.1.0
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
  gpu_batch_size: 10
  tiles: 512
optimizer: {kind: muon, rate: 0.001, weight_decay: 0.03, clip: 1}
schedule: {minutes: 80, warmup: 50}
compile: true
log_every: 200
checkpoint_every: 200
