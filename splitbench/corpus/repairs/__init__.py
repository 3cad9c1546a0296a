"""Rows that are not tests. What is certain is repaired and counted, and the rest is refused."""
