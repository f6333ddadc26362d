"""From a coded table and settings to a `Model`. Start at `fit.py`."""
