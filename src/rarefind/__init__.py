"""Find the rare kinds of row in a table with few labels, then detect them."""

import lazy_loader

from rarefind.compute.process import prepare_process

__version__ = "0.2.0"

# __init__.pyi lists the public names, for type checkers and for this call alike (Scientific Python's SPEC 1).
# Each name loads on first use, so that importing the package loads neither scikit-learn nor numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

prepare_process()
