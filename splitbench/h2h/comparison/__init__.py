"""Replays of protocols on a history, and their ranking."""
