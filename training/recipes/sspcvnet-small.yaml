# SSPCV-Net, scaled down to a minute on one core. `stereo-train experiment sspcvnet` varies its switches.
name: sspcvnet-small
network:
  name: sspcvnet
  width: 0.25
  backbone: resnet18
  pretrained: timm/resnet18.a1_in1k # or a folder that holds model.safetensors
  classes: 6
# With the paper's smooth L1, a run this short does not learn to match.
loss: {kind: gaussian, class_balance: 0.5}
estimator: full-band
data:
  crops: [{height: 64, width: 160, disparity_range: 64}]
  batch_size: 2
  tiles: 128
  unanswerable: 0
optimizer: {kind: adam, rate: 0.005, clip: 5}
schedule: {segmentation: 100, steps: 350, warmup: 10, decay: 100}
validation: {scenes: 64}
