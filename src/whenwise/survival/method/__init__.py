"""The ensemble: its members, their targets, their blend, and the survival curves."""
