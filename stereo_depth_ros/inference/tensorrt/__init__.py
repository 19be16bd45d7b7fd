"""TensorRT: its library, its engines and their cache, and the CUDA device that runs them."""
