"""The kinds of column: how each is recognised, read and turned into features."""
