"""A fitted model: its members, its predictive distribution and its slopes."""
