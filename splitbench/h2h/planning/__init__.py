"""Before a test: drawing its calendar, saying what it can detect, and saving it."""
