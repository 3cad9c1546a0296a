"""Questions about a corpus or an installation, other than who wins."""
