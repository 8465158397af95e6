"""Short rules on a table's raw columns that follow a detector, for people to read and for databases to run."""
