"""The regression check: store per-test scores, and compare a later run with them."""
