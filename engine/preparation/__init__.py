"""Making a model ready to follow lanes: its heads, its calibration, and where they are kept."""
