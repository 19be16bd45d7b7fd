"""Generated stereo scenes with exact truth, ray-traced by one Numba kernel on a CPU or a GPU."""
