"""Small neural networks that know their own curvature."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use: the command's help needs no NumPy, and the core no
# scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
