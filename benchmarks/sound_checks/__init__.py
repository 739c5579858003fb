"""Checks of what a listener would notice in takes, each beside the same figure for real recordings."""
