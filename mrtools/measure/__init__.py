"""Measures of a corpus or of a stage's output."""
