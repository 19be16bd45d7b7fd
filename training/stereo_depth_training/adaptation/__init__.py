"""Adapts a model to one camera, from a recording that needs no truth. `run.adapt` shows the whole way."""
