"""Measurements and demonstrations. None of it is installed with cuelatch."""
