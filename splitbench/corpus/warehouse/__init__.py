"""Units that stay in a database, which sums them by bucket."""
