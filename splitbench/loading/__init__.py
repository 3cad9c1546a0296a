"""Finding plugins, and the notation that names them."""
