"""Embedding texts."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import torch

from fewlabels.core.arrays import FloatArray
from fewlabels.errors import InputError
from fewlabels.tables.columns.pretrained import Pretrained
from fewlabels.torch.embeddings.models import find_model, loading, read_settings
from fewlabels.torch.embeddings.running import Embedder

MAX_TOKENS = 512


class TextEmbedder(Embedder):
    """The mean over a text's tokens, or its first token if the model was trained for that."""

    noun = "texts"

    @staticmethod
    def find(name: str | PathLike[str]) -> Pretrained:
        """The current version of that model."""
        model, folder = find_model(name)
        if not any(any(folder.glob(files)) for files in ("tokenizer.json", "vocab.*", "*.model")):
            raise InputError(
                f"{model.name} is not a model of text: it has no tokenizer. Choose another."
            )
        return model

    @property
    def batch_size(self) -> int:
        return 32 if self.device.type == "cpu" else 256

    def embed(self, sources: Sequence[str]) -> tuple[FloatArray, dict[int, str]]:
        # Texts of like length share a batch, so that little of it is padding.
        order = np.argsort([-len(text) for text in sources], kind="stable")
        vectors, _ = super().embed([sources[position] for position in order])
        return vectors[np.argsort(order)], {}

    def fetch(self, source: str) -> tuple[bytes, str]:
        encoded = source.encode(errors="replace")  # The tokenizer refuses lone surrogates.
        return hashlib.sha256(encoded).digest(), encoded.decode()

    def prepare(self, contents: list[str]) -> list[list[int]]:
        limits = (
            self._settings.get("max_seq_length"),
            self._settings.get("max_position_embeddings"),
            self._tokenizer.model_max_length,
            MAX_TOKENS,
        )
        limit = min(limit for limit in limits if limit)
        tokens = self._tokenizer(contents, truncation=True, max_length=limit)["input_ids"]
        return [row or [self._padding] for row in tokens]

    def forward(self, network: Any, inputs: list[list[int]]) -> torch.Tensor:
        rows = [torch.tensor(row) for row in inputs]
        tokens = torch.nn.utils.rnn.pad_sequence(rows, True, self._padding).to(self.device)
        lengths = tokens.new_tensor([len(row) for row in rows])[:, None]
        mask = torch.arange(tokens.shape[1], device=self.device) < lengths
        if network.config.is_encoder_decoder:
            network = network.get_encoder()
        network = getattr(network, "text_model", network)
        output = network(input_ids=tokens, attention_mask=mask.long())
        states: torch.Tensor = output.last_hidden_state.float()
        if self._settings.get("pooling_mode_cls_token"):
            return states[:, 0]
        return (states * mask[..., None]).sum(dim=1) / lengths

    @property
    def _padding(self) -> int:
        return self._tokenizer.pad_token_id or 0

    @cached_property
    def _settings(self) -> dict[str, Any]:
        files = ("config.json", "sentence_bert_config.json", "1_Pooling/config.json")
        return dict(item for name in files for item in read_settings(self.folder, name).items())

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        with loading(self.model):
            return AutoTokenizer.from_pretrained(
                self.folder, trust_remote_code=False, local_files_only=True
            )
