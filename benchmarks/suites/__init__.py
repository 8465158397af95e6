"""One module to a suite, found by its name.

A suite has a docstring and a list `PARTS`. A part is a function of `Settings` that yields pandas frames, with a title
as the name of the index. Its docstring says what the figures mean, and is printed above them.
"""
