"""Where downloads and embeddings are kept between runs."""

import os
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path:
    """A folder in the user's cache, or in ``FEWLABELS_CACHE`` if that is set. It may not exist."""
    root = os.environ.get("FEWLABELS_CACHE") or platformdirs.user_cache_dir("fewlabels")
    return Path(root).expanduser() / name
