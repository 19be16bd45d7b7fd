"""Finds the two images and the calibration of one instant."""
