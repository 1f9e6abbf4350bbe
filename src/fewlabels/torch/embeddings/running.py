"""The loop that images and texts share: look up, embed what is new in batches, and keep it."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch

from fewlabels.core.arrays import FloatArray
from fewlabels.errors import InputError
from fewlabels.tables.columns.pretrained import Pretrained
from fewlabels.torch.embeddings.cache import EmbeddingCache
from fewlabels.torch.embeddings.models import first_line, load_network, model_folder
from fewlabels.torch.embeddings.pictures import Unreadable
from fewlabels.torch.training.running import fast_bfloat16

logger = logging.getLogger(__name__)

RECIPE = 1
"""Part of every cache key. Saved models rely on how recipe 1 prepares and pools its input."""

_SECONDS_BETWEEN_REPORTS = 10


def choose_hardware() -> tuple[torch.device, torch.dtype]:
    """A GPU if there is one, and bfloat16 where the hardware has instructions for it."""
    device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    device = device or torch.device("cpu")
    return device, torch.bfloat16 if fast_bfloat16(device) else torch.float32


class Embedder(ABC):
    """Embeds with one version of one model, which is loaded only if something is not cached."""

    noun: ClassVar[str]

    def __init__(self, model: Pretrained) -> None:
        self.model = model
        self.device, self.precision = choose_hardware()

    @property
    @abstractmethod
    def batch_size(self) -> int: ...

    @abstractmethod
    def fetch(self, source: Any) -> tuple[bytes, Any]:
        """The digest of some content, and the content. May raise `Unreadable`."""

    @abstractmethod
    def prepare(self, contents: list[Any]) -> list[Any]:
        """What `forward` takes for each content, or an `Unreadable` in its place."""

    @abstractmethod
    def forward(self, network: Any, inputs: list[Any]) -> torch.Tensor:
        """(len(inputs), d)."""

    def embed(self, sources: Sequence[Any]) -> tuple[FloatArray, dict[int, str]]:
        """(n, d) float32, and by position why any row is NaN. d is 0 if all of them are."""
        digests: dict[int, bytes] = {}
        outcomes: dict[bytes, FloatArray | Unreadable] = {}
        failures: dict[int, str] = {}
        waiting: dict[bytes, Any] = {}
        progress = _Progress(self.noun, len(sources))
        recipe = f"{RECIPE} {self.model.revision} {self.model.resolution} {self.precision}"
        with closing(EmbeddingCache(recipe)) as cache:
            for position, source in enumerate(sources):
                try:
                    digest, content = self.fetch(source)
                except Unreadable as reason:
                    failures[position] = str(reason)
                    continue
                digests[position] = digest
                if digest in outcomes or digest in waiting:
                    continue
                if (cached := cache.get(digest)) is not None:
                    outcomes[digest] = cached
                    continue
                waiting[digest] = content
                if len(waiting) == self.batch_size:
                    outcomes |= self._run(waiting, cache)
                    progress.advance(len(waiting), position + 1)
                    waiting = {}
            outcomes |= self._run(waiting, cache)

        width = next((len(o) for o in outcomes.values() if isinstance(o, np.ndarray)), 0)
        vectors = np.full((len(sources), width), np.nan, np.float32)
        for position, digest in digests.items():
            if isinstance(outcome := outcomes[digest], Unreadable):
                failures[position] = str(outcome)
            else:
                vectors[position] = outcome
        return vectors, dict(sorted(failures.items()))

    @cached_property
    def folder(self) -> Path:
        return model_folder(self.model)

    @cached_property
    def _network(self) -> Any:
        return load_network(self.model, self.folder).to(self.device)

    def _run(
        self, contents: dict[bytes, Any], cache: EmbeddingCache
    ) -> dict[bytes, FloatArray | Unreadable]:
        if not contents:
            return {}
        prepared = dict(zip(contents, self.prepare(list(contents.values())), strict=True))
        inputs = {key: item for key, item in prepared.items() if not isinstance(item, Unreadable)}
        vectors = dict(zip(inputs, self._infer(list(inputs.values())), strict=True))
        cache.put(vectors)
        return prepared | vectors

    def _infer(self, inputs: list[Any]) -> FloatArray:
        if not inputs:
            return np.empty((0, 0))
        network, reduced = self._network, self.precision != torch.float32
        try:
            with torch.inference_mode(), torch.autocast(self.device.type, torch.bfloat16, reduced):
                vectors: FloatArray = self.forward(network, inputs).float().cpu().numpy()
        except torch.OutOfMemoryError:
            if len(inputs) == 1:
                raise
            half = len(inputs) // 2
            return np.concatenate([self._infer(inputs[:half]), self._infer(inputs[half:])])
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise self._unfit(first_line(error)) from error
        if not np.isfinite(vectors).all():
            raise self._unfit("its output is not finite")
        return vectors

    def _unfit(self, cause: str) -> InputError:
        size = f" of {self.model.resolution} pixels" if self.model.resolution else ""
        return InputError(
            f"{self.model.name} cannot embed {self.noun}{size} ({cause}). Choose another model."
        )


class _Progress:
    """The pace is that of what was not cached, after the batch that waited for the model."""

    def __init__(self, noun: str, total: int) -> None:
        self.noun, self.total, self.n_timed = noun, total, 0
        self.started: float | None = None
        self.reported = time.monotonic()

    def advance(self, n_embedded: int, n_done: int) -> None:
        now = time.monotonic()
        if self.started is None:
            self.started = self.reported = now
            logger.info("Embedding %s %s", f"{self.total:,}", self.noun)
            return
        self.n_timed += n_embedded
        if now - self.reported >= _SECONDS_BETWEEN_REPORTS:
            self.reported = now
            minutes = (self.total - n_done) * (now - self.started) / self.n_timed / 60
            done = f"{n_done:,} of {self.total:,}"
            logger.info("Embedding %s: %s, about %d min left", self.noun, done, minutes + 1)
