"""The stage before the encoder that compares each row with the earlier rows of its entity."""
