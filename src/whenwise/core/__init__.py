"""What two or more jobs need: tables, folds, runs, model folders and reports."""
