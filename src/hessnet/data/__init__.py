"""What a column is and how it is encoded, for files and frames alike. Knows no target."""
