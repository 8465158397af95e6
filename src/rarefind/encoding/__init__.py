"""Column kinds, and the encoder that makes a matrix of a frame."""
