"""Tiny models that make sound, in the format of stable-audio-tools, to stand in for Stable Audio."""
