"""Measures how well the rows of a pair agree."""
