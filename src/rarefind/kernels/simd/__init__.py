"""All that touches the internals of numba or LLVM."""
