"""Finding a pretrained model and loading it: safetensors only, and never the model's own code."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import torch

from fewlabels.errors import InputError
from fewlabels.tables.columns.pretrained import FOLDER_PREFIX, Pretrained

logger = logging.getLogger(__name__)

_FILES = [
    *("model*.safetensors", "model.safetensors.index.json", "config.json"),
    *("preprocessor_config.json", "sentence_bert_config.json", "1_Pooling/config.json"),
    *("tokenizer*.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.*", "merges.txt", "*.model"),
]
"""All that is downloaded, and all that a folder's digest covers."""


def find_model(name: str | PathLike[str]) -> tuple[Pretrained, Path]:
    """The current version of a model in a folder or on the Hub, and the folder of its files."""
    name = fspath(name)
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        return Pretrained(str(folder.resolve()), _digest(folder), None), folder
    folder = _snapshot(name, None)
    return Pretrained(name, folder.name, None), folder


def model_folder(model: Pretrained) -> Path:
    """The files of exactly that version. The network is used only if they are not on disk."""
    if not model.is_folder:
        return _snapshot(model.name, model.revision)
    folder = Path(model.name)
    if not folder.is_dir() or _digest(folder) != model.revision:
        raise InputError(
            f"The pretrained model in {folder} has been moved or changed since the fit. "
            "Put it back, or fit again."
        )
    return folder


def read_settings(folder: Path, name: str) -> dict[str, Any]:
    """One of a model's JSON files; nothing if it has none."""
    if not (folder / name).is_file():
        return {}
    try:
        return dict(json.loads((folder / name).read_bytes()))
    except (TypeError, ValueError) as error:
        raise InputError(f"{folder / name} is damaged. Replace it.") from error


def load_network(model: Pretrained, folder: Path) -> Any:
    """The model without any head, in float32 and ready for inference."""
    from transformers import AutoModel

    logger.info("Loading %s", model.name)
    options = {"trust_remote_code": False, "use_safetensors": True, "local_files_only": True}
    # Layers that the file lacks are drawn at random, which must not move the user's generator.
    with loading(model), torch.random.fork_rng(devices=[]):
        # Named here, since a model's settings could otherwise name a kernel to download and run.
        for attention in ("sdpa", "eager"):
            try:
                network, found = AutoModel.from_pretrained(
                    folder,
                    attn_implementation=attention,
                    dtype=torch.float32,
                    output_loading_info=True,
                    **options,
                )
                break
            except ValueError:
                if attention == "eager":
                    raise
    if missing := sorted(key for key in found["missing_keys"] if "pooler" not in key):
        raise InputError(f"{model.name} lacks the weights {missing[0]}. Choose another model.")
    return network.eval()


@contextmanager
def loading(model: Pretrained) -> Iterator[None]:
    """Keep transformers quiet, and turn its many kinds of failure into one line."""
    from transformers.utils import logging as messages

    verbosity, bars = messages.get_verbosity(), messages.is_progress_bar_enabled()
    messages.set_verbosity_error()
    messages.disable_progress_bar()
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"Cannot load {model.name} ({first_line(error)}). Choose a model that transformers "
            "runs from safetensors weights, without code of its own."
        ) from error
    finally:
        messages.set_verbosity(verbosity)
        if bars:
            messages.enable_progress_bar()


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__


def _snapshot(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Silent(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options["disable"] = True
            super().__init__(*arguments, **options)  # type: ignore[no-untyped-call]

    def fetch(local: bool) -> Path:
        options: dict[str, Any] = {"allow_patterns": _FILES, "tqdm_class": Silent}
        return Path(snapshot_download(name, revision=revision, local_files_only=local, **options))

    if revision is not None:
        try:
            if any((folder := fetch(local=True)).glob("model*.safetensors")):
                return folder
        except (OSError, ValueError):
            pass
    logger.info("Fetching %s", name)
    try:
        return fetch(local=False)
    except Exception as error:  # The Hub's client passes on those of its HTTP library.
        raise InputError(
            f"{name!r} is no folder, and cannot be fetched from the Hugging Face Hub "
            f"({first_line(error)}). Check the name, which is OWNER/MODEL, and the connection."
        ) from error


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted({path for pattern in _FILES for path in folder.glob(pattern)}):
        if path.is_file():
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").digest()
            digest.update(path.relative_to(folder).as_posix().encode() + content)
    return FOLDER_PREFIX + digest.hexdigest()
