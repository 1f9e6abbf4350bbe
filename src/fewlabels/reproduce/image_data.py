"""The two image data sets of Sportisse et al. (2023), and which of their images are labelled."""

import hashlib
import io
import logging
import shutil
import tarfile
import zlib
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewlabels.core.arrays import UNLABELED, FloatArray, IntArray, class_counts
from fewlabels.errors import InputError
from fewlabels.tables.atomic import atomic_paths
from fewlabels.tables.cache import cache_folder

logger = logging.getLogger(__name__)

Images = NDArray[np.uint8]
Split = tuple[Images, IntArray]

DERMA_CLASSES = ("akiec", "bcc", "bkl", "df", "mel", "nv", "vasc")
NEVUS = DERMA_CLASSES.index("nv")
DERMA_LABELED = (70,) * 7

# fmt: off
CIFAR10_CLASSES = ("airplane", "automobile", "bird", "cat", "deer",
                   "dog", "frog", "horse", "ship", "truck")
# fmt: on
CIFAR10_LABELED = (400, 310, 240, 186, 144, 111, 86, 67, 52, 40)
CIFAR10_UNLABELED = (400, 517, 667, 862, 1113, 1438, 1857, 2398, 3097, 4000)

OFFICIAL_FILES = {
    "dermamnist.npz": (
        "https://zenodo.org/records/10519652/files/dermamnist.npz?download=1",
        "0744692d530f8e62ec473284d019b0c7",
    ),
    "cifar-10-binary.tar.gz": (
        "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
        "c32a1d4ab5d03f1284b67883e8d87530",
    ),
}
"""The address and published MD5 of each."""

_DAMAGED = (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile, tarfile.TarError)


@dataclass(frozen=True)
class ImageData:
    """A training pool and a test set.

    Attributes
    ----------
    images, test_images : (n, height, width, 3) uint8.
    truth, test_truth : (n,) class codes. `truth` is for scoring; a fit is given `codes(seed)`.
    labeled_counts : how many images of each class keep their label.
    """

    classes: tuple[str, ...]
    images: Images
    truth: IntArray
    test_images: Images
    test_truth: IntArray
    labeled_counts: tuple[int, ...]

    def codes(self, seed: int) -> IntArray:
        """(n,) class codes, `UNLABELED` outside a random draw of `labeled_counts` images."""
        rng = np.random.default_rng(seed)
        codes = np.full(len(self.truth), UNLABELED)
        for code, count in enumerate(self.labeled_counts):
            codes[rng.permutation(np.flatnonzero(self.truth == code))[:count]] = code
        return codes

    @property
    def propensity(self) -> FloatArray:
        """(K,) the true P(labelled | class)."""
        sizes = class_counts(self.truth, len(self.classes))
        propensity: FloatArray = np.array(self.labeled_counts) / sizes
        return propensity


def load_derma(folder: Path | None) -> ImageData:
    """Skin lesions, from `folder` or else the official dermaMNIST file."""
    path = _find(folder, "ham10000_28.npz", "dermamnist.npz")
    try:
        with np.load(path) as arrays:
            train, test = (
                (arrays[f"{split}_images"], arrays[f"{split}_labels"].ravel().astype(np.int64))
                for split in ("train", "test")
            )
    except (*_DAMAGED, zlib.error) as error:
        raise _damaged(path) from error
    return _checked(path, ImageData(DERMA_CLASSES, *train, *test, DERMA_LABELED))


def load_cifar10(folder: Path | None) -> ImageData:
    """The long-tailed CIFAR-10 pool and the whole test set, from `folder` or the official file."""
    path = _find(folder, "cifar10_pool.parquet", "cifar-10-binary.tar.gz")
    if path.suffix == ".parquet":
        train, test = _read_parquet(path), _read_parquet(path.with_name("cifar10_test.parquet"))
    else:
        train, test = _read_binary(path)
    return _checked(path, ImageData(CIFAR10_CLASSES, *train, *test, CIFAR10_LABELED))


def _read_parquet(path: Path) -> Split:
    from PIL import Image  # Pillow comes with the torch extra.

    try:
        table = pd.read_parquet(path)
        pictures = (Image.open(io.BytesIO(cell["bytes"])).convert("RGB") for cell in table["img"])
        return np.stack([np.asarray(p) for p in pictures]), table["label"].to_numpy(np.int64)
    except _DAMAGED as error:
        raise _damaged(path) from error


def _read_binary(path: Path) -> tuple[Split, Split]:
    """Each record is a class, then the red, green and blue planes of 32 x 32 pixels."""
    try:
        with tarfile.open(path) as archive:
            batches = {
                Path(member.name).name: stream.read()
                for member in archive
                if (stream := archive.extractfile(member))
            }
        train = b"".join(batches[f"data_batch_{number}.bin"] for number in range(1, 6))
        (images, truth), test = _records(train), _records(batches["test_batch.bin"])
    except (*_DAMAGED, zlib.error) as error:
        raise _damaged(path) from error
    wanted = np.add(CIFAR10_LABELED, CIFAR10_UNLABELED)
    firsts = [np.flatnonzero(truth == code)[:count] for code, count in enumerate(wanted)]
    pool = np.sort(np.concatenate(firsts))
    return (images[pool], truth[pool]), test


def _records(content: bytes) -> Split:
    records = np.frombuffer(content, np.uint8).reshape(-1, 1 + 3 * 32 * 32)
    images = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return np.ascontiguousarray(images), records[:, 0].astype(np.int64)


def _checked(path: Path, data: ImageData) -> ImageData:
    n_classes = len(data.classes)
    for images, truth in ((data.images, data.truth), (data.test_images, data.test_truth)):
        colored = images.ndim == 4 and images.shape[3] == 3 and images.dtype == np.uint8
        if not colored or len(images) != len(truth) or set(truth) != set(range(n_classes)):
            raise InputError(
                f"{path} should hold colour images of bytes, each with a class from 0 to "
                f"{n_classes - 1}, and some of every class. Replace it."
            )
    counts = class_counts(data.truth, n_classes)
    for name, found, needed in zip(data.classes, counts, data.labeled_counts, strict=True):
        if found < needed:
            raise InputError(
                f"{path} has {found} training images of class {name}, and {needed} are to be "
                "labelled. Replace it with the whole data set."
            )
    return data


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing, damaged or not the expected data set. Replace it.")


def _find(folder: Path | None, rebuilt: str, official: str) -> Path:
    if folder is None:
        return _download(official)
    for name in (rebuilt, official):
        for path in (folder / "images" / name, folder / name):
            if path.is_file():
                return path
    raise InputError(
        f"There is no images/{rebuilt} or {official} in {folder}. "
        "Add one, or leave out --data to download the official file."
    )


def _download(name: str) -> Path:
    path = cache_folder("data") / name
    if path.is_file():
        return path
    address, checksum = OFFICIAL_FILES[name]
    logger.info("Downloading %s", address)
    fix = f"Try again, or give --data a folder that holds {name}."
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_paths(path) as (draft,):
        try:
            with urlopen(address, timeout=60) as source, draft.open("wb") as sink:
                shutil.copyfileobj(source, sink)
        except (OSError, HTTPException) as error:
            raise InputError(f"Could not download {address} ({error}). {fix}") from error
        if hashlib.md5(draft.read_bytes(), usedforsecurity=False).hexdigest() != checksum:
            raise InputError(f"The download of {address} was damaged. {fix}")
    return path
