"""Finding a column or a sheet by a name that someone typed."""

import difflib
import re
from collections.abc import Sequence

from fewlabels.errors import InputError
from fewlabels.tables.columns.words import fold, shown

_WORD_BREAKS = re.compile(r"(?<=[^\W_])[ _-]+(?=[^\W_])")


class NameNotFoundError(InputError):
    """Nothing has the name that was asked for."""


def name_key(name: str) -> str:
    """Names with one key are the same name: "Blood type", "blood_type" and "BloodType"."""
    return _WORD_BREAKS.sub("", fold(name))


def match_names(wanted: Sequence[str], present: Sequence[str]) -> dict[str, str]:
    """How each wanted name is spelled among `present`. Those that are absent are left out.

    Examples
    --------
    >>> match_names(["blood_type", "age"], ["ID", "Blood type"])
    {'blood_type': 'Blood type'}
    """
    exact = set(wanted) & set(present)
    spellings: dict[str, list[str]] = {}
    for name in present:
        if name not in exact:
            spellings.setdefault(name_key(name), []).append(name)
    matches = {}
    for name in wanted:
        found = [name] if name in exact else spellings.pop(name_key(name), [])
        if len(found) > 1:
            raise InputError(f"{shown(name)} could mean any of {listed(found)}. Rename one.")
        if found:
            matches[name] = found[0]
    return matches


def find_name(name: str, present: Sequence[str], lack: str) -> str:
    """How `name` is spelled among `present`. `lack` opens the error: "a.csv has no column"."""
    matches = match_names([name], present)
    if not matches:
        raise not_found(name, present, lack)
    return matches[name]


def not_found(name: str, present: Sequence[str], lack: str) -> NameNotFoundError:
    """An error that suggests the nearest name, or else lists the names that there are."""
    near = nearest(name, present)
    advice = f"Did you mean {shown(near)}?" if near else f"Choose from {listed(present)}."
    return NameNotFoundError(f"{lack} {shown(name)}. {advice}")


def nearest(name: str, present: Sequence[str]) -> str | None:
    """The name that was probably meant, if any is close."""
    by_key = {name_key(other[:200]): other for other in present}
    near = difflib.get_close_matches(name_key(name), by_key, n=1)
    return by_key[near[0]] if near else None


def listed(names: Sequence[str], limit: int = 8) -> str:
    """Quoted names for a message."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(shown, names[:limit])) + more
