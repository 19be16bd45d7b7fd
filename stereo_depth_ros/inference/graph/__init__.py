"""The ONNX graph that a backend runs, for one image size."""
