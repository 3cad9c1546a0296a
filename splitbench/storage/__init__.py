"""What must stay the same from run to run: whole files and stable keys."""
