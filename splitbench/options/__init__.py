"""Options, each declared once for the command line, Python, the registry and the record."""
