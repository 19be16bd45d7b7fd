# Every parameter of the node, at its default. Copy this file, and pass it as params_file:=FILE.
/**/stereo_depth:
  ros__parameters:
    # default, fast, or the path of an exported ONNX file.
    model: "default"
    # auto takes TensorRT where there is an NVIDIA GPU.
    backend: "auto"
    # Threads of the CPU backend; 0 lets it choose.
    threads: 0
    # Disparities searched, in pixels from infinity; 0 takes a fifth of the width.
    disparity_range: 0
    # false pauses the matching, and keeps the model loaded.
    enabled: true
    # At most this many pairs a second, by their stamps; 0 is no limit.
    max_rate: 0.0
    # Match and publish at this fraction of the size; 0 is the largest within the limits.
    scale: 0.0
    # Publish only [x, y, width, height] of the rectified left image, before scale; all zero is all of it.
    roi: [0, 0, 0, 0]
    # A picture of the rectified left view; where it is black, no point is published.
    mask_file: ""
    # Pixels of lower confidence (0 to 1) are invalid; -1 takes the model's own.
    confidence_threshold: -1.0
    # Nearer points are invalid, in metres.
    min_depth: 0.0
    # Farther points are invalid, in metres; 0 is where disparity falls to 2 px.
    max_depth: 0.0
    # Islands of disparity of up to this many pixels are invalid; 0 keeps all.
    speckle_size: 0
    # The thinned cloud keeps one point in each cube of this edge, in metres; 0 keeps all.
    voxel_size: 0.05
    # Give the points the left image's colours.
    use_color: true
    # compressed reads JPEG or PNG from .../compressed.
    image_transport: "raw"
    # The images are raw: read image_raw, and rectify it here.
    rectify: false
    # One image holds the left view and, beside it, the right.
    side_by_side: false
    # Bits that 16-bit images really use; 0 finds out from the images.
    bit_depth: 0
    # Replaces CameraInfo: a file, a folder, or two files with a comma between them.
    calibration_file: ""
    # Replaces the calibration's baseline, in metres; 0 keeps it.
    baseline: 0.0
    # Images of a camera that may wait for a partner.
    queue_size: 5
    # Pair images whose stamps differ within the tolerance.
    approximate_sync: true
    # The most by which the stamps of a pair may differ.
    approximate_sync_tolerance_seconds: 0.005
    # Measure how the right camera has drifted, and correct its image.
    auto_align: true
    # Withhold clouds while the images are swapped or out of line, or a camera is frozen or lags.
    check_alignment: true
    # Rows count as out of line if this median error remains, in pixels.
    max_vertical_error: 0.7
