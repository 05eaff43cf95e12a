"""From risks to scores, explanations and reports."""
