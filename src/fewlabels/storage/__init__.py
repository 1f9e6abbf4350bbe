"""Saved models: a zip of versioned JSON and plain arrays."""
