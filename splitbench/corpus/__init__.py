"""Past experiments, read from users' tables into tests."""
