"""One file that holds a run: tensors and plain values only, replaced all at once."""

import pickle
from pathlib import Path
from typing import Any

import torch

from fewlabels.errors import InputError
from fewlabels.tables.atomic import atomic_paths, check_replaceable

FORMAT = "fewlabels checkpoint 1"


def write_checkpoint(path: Path, run: dict[str, str], state: dict[str, Any]) -> None:
    """`run` describes the settings, by name, that a resumed run must share."""
    with atomic_paths(path) as (draft,), draft.open("wb") as file:
        torch.save({"format": FORMAT, "run": run, "state": state}, file)


def read_checkpoint(path: Path, run: dict[str, str]) -> dict[str, Any] | None:
    """The saved state, or None if there is no file yet. No code in the file is run."""
    check_replaceable(path)
    if not path.exists():
        return None
    fix = "Give checkpoint another path, or delete that file to start afresh."
    with path.open("rb") as file:
        try:
            saved = torch.load(file, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, ValueError):
            saved = None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise InputError(f"{path} is damaged, or is not a checkpoint of fewlabels. {fix}")
    if changed := [name for name, value in saved["run"].items() if run.get(name) != value]:
        raise InputError(f"{path} is from a run that differs in: {', '.join(changed)}. {fix}")
    state: dict[str, Any] = saved["state"]
    return state
