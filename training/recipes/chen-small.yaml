# The stacked hourglass, scaled down to minutes on one core. `stereo-train experiment chen` varies its loss.
name: chen-small
network: {name: psmnet-hourglass, width: 0.25}
loss: {kind: gaussian}
data:
  crops: [{height: 64, width: 160, disparity_range: 48}]
  batch_size: 2
  tiles: 128
  unanswerable: 0
optimizer: {kind: muon, rate: 0.008, clip: 5}
schedule: {steps: 600, warmup: 20, decay: 300}
validation: {scenes: 32}
