"""Nearest neighbours: a kd-tree, an inverted-file index, and the choice between them."""
