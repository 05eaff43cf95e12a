"""One reader for each format: pose files become `Points`, and label files become `Scoring`s."""
