"""Embedding images."""

import inspect
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import normalize

from fewlabels.errors import InputError
from fewlabels.tables.columns.pretrained import RESOLUTIONS, Pretrained
from fewlabels.torch.embeddings.models import find_model, read_settings
from fewlabels.torch.embeddings.pictures import Picture, Unreadable, open_picture
from fewlabels.torch.embeddings.running import Embedder

_SETTINGS = "preprocessor_config.json"
_PIXELS_PER_BATCH = {"cpu": 8 * 224**2, "gpu": 64 * 224**2}
_LARGEST_BATCH = 64


class ImageEmbedder(Embedder):
    """The model's summary of the image, then its mean patch a quarter, half and three quarters in.

    The inner layers still hold colour and texture, which matter for images unlike those that the
    model was trained on. Each of the four parts has length 1.
    """

    noun = "images"

    @staticmethod
    def find(name: str | PathLike[str], resolution: int | None) -> Pretrained:
        """The current version of that model, at its own resolution unless one is given."""
        if resolution is not None and not (
            isinstance(resolution, Integral) and resolution in RESOLUTIONS
        ):
            raise InputError(
                f"The image size is {resolution!r}. Give a number of pixels from "
                f"{RESOLUTIONS[0]} to {RESOLUTIONS[-1]}, or none."
            )
        model, folder = find_model(name)
        if not read_settings(folder, _SETTINGS):
            raise InputError(
                f"{model.name} is not a model of images: it has no {_SETTINGS}. Choose another."
            )
        return replace(model, resolution=int(resolution or _own_resolution(folder)))

    @property
    def side(self) -> int:
        assert self.model.resolution is not None
        return self.model.resolution

    @property
    def batch_size(self) -> int:
        pixels = _PIXELS_PER_BATCH["cpu" if self.device.type == "cpu" else "gpu"]
        return min(max(pixels // self.side**2, 1), _LARGEST_BATCH)

    def fetch(self, source: Any) -> tuple[bytes, Picture]:
        picture = open_picture(source)
        return picture.digest, picture

    def prepare(self, contents: list[Picture]) -> list[Any]:
        with ThreadPoolExecutor(min(torch.get_num_threads(), 8)) as pool:
            return list(pool.map(self._square, contents))

    def forward(self, network: Any, inputs: list[Any]) -> torch.Tensor:
        settings = self._settings
        pixels = torch.from_numpy(np.stack(inputs)).to(self.device) / 255
        if settings.get("do_normalize", True):
            mean, deviation = (settings.get(key, 0.5) for key in ("image_mean", "image_std"))
            pixels = (pixels - pixels.new_tensor(mean)) / pixels.new_tensor(deviation)
        network = getattr(network, "vision_model", network)  # CLIP and the like have two halves.
        option = "interpolate_pos_encoding"
        resizing = {option: True} if option in inspect.signature(network.forward).parameters else {}
        pixels = pixels.permute(0, 3, 1, 2)
        output = network(pixel_values=pixels, output_hidden_states=True, **resizing)
        names = (name for name, _ in network.named_parameters())
        has_token = any(name.endswith(("cls_token", "class_embedding")) for name in names)
        last, layers = output.last_hidden_state, output.hidden_states
        parts = [last[:, 0] if has_token else _mean_patch(last, False)]
        for quarter in (1, 2, 3):
            parts.append(_mean_patch(layers[(len(layers) - 1) * quarter // 4], has_token))
        return torch.cat([normalize(part.float(), dim=1) for part in parts], dim=1)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return read_settings(self.folder, _SETTINGS)

    def _square(self, picture: Picture) -> Any:
        try:
            return picture.square(self.side)
        except Unreadable as reason:
            return Unreadable(str(reason))  # Without the traceback, which holds the whole file.


def _mean_patch(states: torch.Tensor, has_token: bool) -> torch.Tensor:
    """Of (n, channels, height, width) maps or (n, tokens, channels)."""
    if states.ndim == 4:
        return states.float().mean(dim=(2, 3))
    return states[:, int(has_token) :].float().mean(dim=1)


def _own_resolution(folder: Path) -> int:
    settings = read_settings(folder, _SETTINGS)
    size = (settings.get("do_center_crop") and settings.get("crop_size")) or settings.get("size")
    if isinstance(size, dict):
        size = size.get("height") or size.get("shortest_edge")
    return size if isinstance(size, int) and size in RESOLUTIONS else 224
