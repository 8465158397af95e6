"""Compiled code, from arrays to arrays. Callers check the input and schedule the threads; see docs/kernels.md."""
