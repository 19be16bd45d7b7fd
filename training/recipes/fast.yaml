# The weights of the fast model. The minutes are a GPU's: see docs/model-card.md.
name: fast
licence: Apache-2.0
confidence_threshold: 0.8
initial: fast-0.1.0
network: {name: lean, revision: 2}
loss: {kind: cell}
data:
  crops:
    - {height: 384, width: 384, disparity_range: 64}
    - {height: 256, width: 512, disparity_range: 128}
    - {height: 384, width: 384, disparity_range: 64}
    - {height: 256, width: 512, disparity_range: 128}
    - {height: 160, width: 704, disparity_range: 256}
  batch_size: 1
  gpu_batch_size: 16
  tiles: 1024
optimizer: {kind: muon, rate: 0.003, weight_decay: 0.03, clip: 1}
schedule: {minutes: 12, warmup: 200, decay_share: 0.8}
compile: true
log_every: 500
checkpoint_every: 2000
