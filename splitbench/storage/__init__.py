"""What lasts from run to run: whole files, stable keys and names without secrets."""
