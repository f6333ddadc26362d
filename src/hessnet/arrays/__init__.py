"""Arrays, threads and blocks of rows. Knows nothing of networks."""
