"""From bouts to measures, tables and reports."""
