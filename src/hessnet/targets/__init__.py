"""A file for each kind of target: its coding, stacking, calibration, scores and columns."""
