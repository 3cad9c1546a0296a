"""What a plugin is and what it is handed. Imports nothing else of ours."""
