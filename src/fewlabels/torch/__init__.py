"""Both papers' methods for deep networks, and pretrained embeddings. Needs the `torch` extra."""
