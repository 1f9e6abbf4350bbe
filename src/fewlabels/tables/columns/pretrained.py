"""Which pretrained model embeds a column. PyTorch is needed only to run it."""

import re
from dataclasses import dataclass

from fewlabels.core.arrays import require

IMAGE_MODEL = "facebook/dinov2-small"

IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif"),
    *(".ppm", ".pgm", ".pbm", ".heic", ".heif", ".dcm"),
)
"""The last three cannot be read. They count as images, so that each is named and not skipped."""

RESOLUTIONS = range(16, 1025)
FOLDER_PREFIX = "sha256:"


@dataclass(frozen=True)
class Pretrained:
    """One exact version of a model.

    Attributes
    ----------
    name : its name on the Hugging Face Hub, or the absolute path of its folder.
    revision : its commit there, or "sha256:" and the digest of the folder's files.
    resolution : the side in pixels that images are resized to. None for a model of text.
    """

    name: str
    revision: str
    resolution: int | None

    def __post_init__(self) -> None:
        require(re.fullmatch(f"({FOLDER_PREFIX})?[0-9a-f]{{40,64}}", self.revision), "revision")
        require(self.resolution is None or self.resolution in RESOLUTIONS, "resolution")

    @property
    def is_folder(self) -> bool:
        return self.revision.startswith(FOLDER_PREFIX)
