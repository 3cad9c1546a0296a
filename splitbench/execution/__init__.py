"""Calling plugins' code safely, within limits of time and threads."""
