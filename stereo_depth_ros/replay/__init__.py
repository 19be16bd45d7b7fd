"""Runs a recording through the node's own pairing and pipeline, and scores what comes out."""
