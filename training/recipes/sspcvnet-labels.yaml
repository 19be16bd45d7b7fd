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
  crops: [{height: 96, width: 160, disparity_range: 32}]
  batch_size: 6
  gpu_batch_size: 32
  unanswerable: 0
  whole_scenes: true
optimizer: {kind: muon, rate: 0.004, clip: 5}
schedule: {segmentation: 800, steps: 150, warmup: 10, decay: 150}
validation: {scenes: 128, every: 800}
checkpoint_every: 100
