"""From a patient table to a checked `Cohort`."""
