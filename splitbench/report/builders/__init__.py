"""A document for each result."""
