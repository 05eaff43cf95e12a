"""One thin module for each learning library, imported only when it is needed."""
