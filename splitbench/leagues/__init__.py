"""A leaderboard from records alone."""
