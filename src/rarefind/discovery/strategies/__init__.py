"""Ways to look for a new class, one a file. This file loads nothing heavy, since `--help` reads it."""

DEFAULT_STRATEGIES = ("auto", "seder", "farthest", "random")  # that `simulate` compares
