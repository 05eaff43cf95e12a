"""Finding sleep: the built-in detector, the trained members, and their blend."""
