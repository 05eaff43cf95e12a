"""Epoch tables, labels and time zones, from the user's files to `Series` and `Labels`."""
