"""Corpora whose true effects are known."""
