"""Cells as text: how they are compared, and the words with a fixed meaning."""

import unicodedata
from datetime import datetime, timedelta
from typing import Any

import numpy as np

MISSING_WORDS = frozenset({"na", "n/a", "nan", "null", "?", "#n/a", "<na>"})
"""Missing values in any column."""

BLANK_SIGNS = frozenset({".", "-", "--"})

NO_VALUE_WORDS = (
    MISSING_WORDS | BLANK_SIGNS | {"", "none", "nat", "nil", "missing", "unknown", "n.a.", "\\n"}
)
"""Missing values among numbers and dates. Among categories, most of them are levels."""

BOOLEAN_WORDS = {
    word: value
    for pair in (
        "false/true",
        "no/yes",
        "f/t",
        "n/y",
        "falsch/wahr",
        "nein/ja",
        "faux/vrai",
        "non/oui",
        "falso/verdadero",
        "no/sí",
    )
    for word, value in zip(pair.split("/"), (0.0, 1.0), strict=True)
}

# Curly quotes, dashes and the minus sign, which editors put in unasked.
_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----")


def fold(text: str) -> str:
    """The form in which texts are compared: case, spacing and typography are lost."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION)
    return " ".join(text.casefold().split())


def as_text(value: Any) -> str:
    """A typed cell as a file would spell it, so that 1.0 is "1"."""
    if isinstance(value, str):
        return value
    if isinstance(value, timedelta):
        value = value / timedelta(hours=1)
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime):
        return str(value.replace(tzinfo=None)).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value)


def shown(text: str) -> str:
    """Users' text for a message: quoted, short and on one line."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
