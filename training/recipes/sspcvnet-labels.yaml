# SSPCV-Net, scaled down, on generated scenes with their six classes: the semantic head alone, then everything.
name: sspcvnet-labels
network:
  name: sspcvnet
  width: 0.5
  backbone: resnet18
  pretrained: timm/resnet18.a1_in1k # or a folder that holds model.safetensors
  classes: 6
  dilation: false
loss: {kind: gaussian, class_balance: 0.5}
data:
  crops: [{height: 160, width: 256, disparity_range: 32}]
  batch_size: 6
  gpu_batch_size: 32
  unanswerable: 0
optimizer: {kind: muon, rate: 0.008, clip: 5}
schedule: {segmentation: 700, steps: 120, warmup: 10, decay: 120}
validation: {scenes: 128, every: 100000}
checkpoint_every: 150
