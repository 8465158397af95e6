"""Files as frames."""
