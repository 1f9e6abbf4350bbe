"""The `fewlabels` command."""
