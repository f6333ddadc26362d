"""hessnet's derivatives against JAX, PyTorch, BackPACK and curvlinops."""
