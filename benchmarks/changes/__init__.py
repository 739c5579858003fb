"""Measures of loops, long cues and changed takes."""
