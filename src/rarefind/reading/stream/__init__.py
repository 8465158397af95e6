"""Read rows as they arrive, for a model that says which columns it needs and how they are written.

A file's reader looks ahead, and lets one cell settle another. Here each row is read by itself, so that its values do
not depend on where the stream was cut, and a row that cannot be read gets an error in its place.
"""
