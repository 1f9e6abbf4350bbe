"""From an image as a user holds it to a square of colour bytes."""

import hashlib
import io
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_FILE_BYTES = 2**28
MAX_PIXELS = 80_000_000

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")
"""Pillow knows others, but hands some of them to outside programs."""

_BACKGROUND = (128, 128, 128, 255)
"""Behind transparent pixels. On grey, neither a black drawing nor a white one is lost."""

_CHANNELS = (1, 2, 3, 4)


class Unreadable(Exception):
    """The message says why, in a few words."""


@dataclass(frozen=True)
class Picture:
    """The bytes of an image file or an array of pixels, and their digest."""

    content: bytes | NDArray[Any]
    digest: bytes

    def square(self, side: int) -> NDArray[np.uint8]:
        """(side, side, 3), upright. The whole image is squeezed in, so that no edge is lost."""
        if isinstance(self.content, bytes):
            image = _decode(self.content, side)
        else:
            image = _in_color(Image.fromarray(_as_bytes(self.content)))
        return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3))


def open_picture(source: Any) -> Picture:
    """Fetch the content of a path, a file's bytes, a Pillow image or an array, not yet decoded."""
    if isinstance(source, str | PathLike):
        source = _read_file(source)
    if isinstance(source, bytes):
        return Picture(source, hashlib.sha256(b"file" + source).digest())
    try:
        if isinstance(source, Image.Image):
            source = _in_color(ImageOps.exif_transpose(source))
        pixels = np.asarray(source)
    except (OSError, TypeError, ValueError) as error:
        raise Unreadable("its pixels cannot be read") from error
    if pixels.ndim == 3 and pixels.shape[2] not in _CHANNELS:
        pixels = pixels.transpose(1, 2, 0)  # PyTorch puts the channels first.
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in _CHANNELS)
    if not shaped or not pixels.size or pixels.dtype.kind not in "biuf":
        raise Unreadable("neither a path nor an array of pixels")
    layout = f"{pixels.dtype.str}{pixels.shape}".encode()
    return Picture(pixels, hashlib.sha256(layout + pixels.tobytes()).digest())


def _read_file(name: str | PathLike[str]) -> bytes:
    if "://" in str(name):
        raise Unreadable("a web address; download it first")
    try:
        path = Path(name).expanduser()
        if not path.is_file():
            raise Unreadable("not a file" if path.exists() else "no such file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Unreadable(f"larger than {MAX_FILE_BYTES >> 20} MB")
        return path.read_bytes()
    except (OSError, RuntimeError, ValueError) as error:
        raise Unreadable(str(getattr(error, "strerror", None) or "not a path").lower()) from error


def _decode(content: bytes, side: int) -> Image.Image:
    Image.init()
    too_large = f"more than {MAX_PIXELS:,} pixels"
    try:
        image = Image.open(io.BytesIO(content), formats=[f for f in _FORMATS if f in Image.OPEN])
        # A large JPEG is decoded at a fraction of its size, several times faster.
        image.draft(None, (2 * side, 2 * side))
        if image.width * image.height > MAX_PIXELS:
            raise Unreadable(too_large)
        return _in_color(ImageOps.exif_transpose(image))
    except UnidentifiedImageError as error:
        raise Unreadable("not a JPEG, PNG, WebP, TIFF, BMP, GIF, PPM or AVIF image") from error
    except Image.DecompressionBombError as error:
        raise Unreadable(too_large) from error
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # Each decoder fails in its own way.
        raise Unreadable("damaged or cut short") from error


def _in_color(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # `convert` would turn all above 255 white.
        image = Image.fromarray(_as_bytes(np.asarray(image)))
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, _BACKGROUND)
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return image.convert("RGB")


def _as_bytes(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """White is the first of 1, 255, 4095 and 65535 that no pixel exceeds, or else the brightest."""
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.dtype == np.uint8:
        return pixels
    values = pixels.astype(np.float32)
    if not np.isfinite(values).all():
        raise Unreadable("some pixels are not numbers")
    black, white = min(float(values.min()), 0), float(values.max())
    if black == 0:
        white = next((level for level in (1, 255, 4095, 65535) if white <= level), white)
    scaled: NDArray[np.uint8] = np.rint((values - black) * (255 / (white - black or 1))).astype("B")
    return scaled
