"""One module for each file format, and the steps that they share."""
