"""Accuracy and speed, measured beside the peers. Run with `python -m benchmarks`."""
