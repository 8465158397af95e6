"""Users' frames as polars frames, and the parsing of numbers, dates and text."""
