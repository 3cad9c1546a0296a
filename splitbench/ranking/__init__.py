"""The leaderboard: from a corpus and methodologies to boards."""
