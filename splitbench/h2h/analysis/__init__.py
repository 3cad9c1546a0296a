"""After a test: which results count, and what they show."""
