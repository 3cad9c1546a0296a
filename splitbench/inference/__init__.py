"""Intervals, verdicts and ranks, from scores alone."""
