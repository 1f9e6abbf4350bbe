"""Embeddings of images and texts by pretrained models, cached on disk by content."""
