"""Measure rarefind beside its peers: `python -m benchmarks --help`."""
