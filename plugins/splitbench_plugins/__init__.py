"""First-party methodologies, performance functions and protocols, built on public names alone."""
