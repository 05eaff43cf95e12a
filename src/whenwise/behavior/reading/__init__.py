"""Matching poses, labels and metadata, from the user's files to `Video`."""
