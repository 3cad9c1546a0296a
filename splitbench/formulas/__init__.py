"""A function of estimate and standard error as plain arithmetic, for a file or for SQL."""
