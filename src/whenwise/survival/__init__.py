"""Risks and survival curves from a table of patients."""
