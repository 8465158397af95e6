"""Score rows over HTTP."""
