"""Embeddings kept on disk, so that nothing is embedded twice."""

import hashlib
import logging
import sqlite3
from collections.abc import Mapping

import numpy as np

from fewlabels.core.arrays import FloatArray
from fewlabels.tables.cache import cache_folder

logger = logging.getLogger(__name__)

_STORED = np.dtype("<f4")


class EmbeddingCache:
    """The embeddings that one recipe has given, by the digest of what was embedded.

    Each ``put`` is one transaction, so an interruption loses only the batch in hand. A cache
    that cannot be read or written costs time, never the result.

    Parameters
    ----------
    recipe : str
        Everything besides the content that changes an embedding.
    """

    def __init__(self, recipe: str) -> None:
        stem = hashlib.sha256(recipe.encode()).hexdigest()[:32]
        self._path = cache_folder("embeddings") / f"{stem}.sqlite"
        self._database: sqlite3.Connection | None = None
        try:
            # Embeddings give away much of what was embedded, so only their owner may read them.
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._path.exists():
                self._path.touch(mode=0o600)
            self._database = sqlite3.connect(self._path, timeout=60)
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS embeddings (digest BLOB PRIMARY KEY, vector BLOB)"
            )
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def get(self, digest: bytes) -> FloatArray | None:
        """Return the embedding of some content, if it is there."""
        if self._database is None:
            return None
        try:
            query = "SELECT vector FROM embeddings WHERE digest = ?"
            found = self._database.execute(query, (digest,)).fetchone()
        except sqlite3.Error as error:
            self._give_up(error)
            return None
        return None if found is None else np.frombuffer(found[0], _STORED)

    def put(self, embeddings: Mapping[bytes, FloatArray]) -> None:
        """Keep a batch of embeddings."""
        if self._database is None:
            return
        rows = [(digest, vector.astype(_STORED).tobytes()) for digest, vector in embeddings.items()]
        try:
            with self._database:
                self._database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", rows)
        except sqlite3.Error as error:
            self._give_up(error)

    def close(self) -> None:
        """Release the file."""
        if self._database is not None:
            self._database.close()
            self._database = None

    def _give_up(self, error: Exception) -> None:
        logger.warning(
            "Embeddings are not being cached, as %s cannot be used (%s). "
            "Delete it, or set FEWLABELS_CACHE to another folder.",
            self._path,
            error,
        )
        self.close()
