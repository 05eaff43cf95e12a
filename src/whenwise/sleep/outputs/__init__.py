"""From sleep periods to nights, measures, tables and reports."""
