"""A model's page: its inputs as controls, and what it predicts for them, in the user's units."""
