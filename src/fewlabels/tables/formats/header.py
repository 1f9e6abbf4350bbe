"""The header is the row that names the wanted columns."""

from collections.abc import Sequence

from fewlabels.errors import InputError
from fewlabels.tables.columns.words import shown
from fewlabels.tables.names import NameNotFoundError, name_key, not_found

HEAD_ROWS = 100
"""How far down the header may be."""

Rows = Sequence[Sequence[str]]


def count_named(head: Rows, wanted: Sequence[str]) -> list[int]:
    """How many of the wanted names each row holds."""
    keys = {name_key(name) for name in wanted}
    return [len(keys.intersection(map(name_key, row))) for row in head]


def find_header(head: Rows, wanted: Sequence[str], source: str) -> int:
    """The position of the header among the first rows.

    Examples
    --------
    >>> find_header([["Outcome"], [], ["age", "outcome"], ["31", "yes"]], ["outcome"], "a.csv")
    2
    """
    filled = [sum(1 for cell in row if cell.strip()) for row in head]
    if not any(filled):
        raise InputError(f"{source} is empty. Export the table again.")
    named = count_named(head, wanted)
    most = max(named)
    if not most:
        likeliest = head[_first_full(range(len(head)), filled)]
        names = [cell.strip() for cell in likeliest if cell.strip()]
        raise not_found(wanted[0], names, f"{source} has no column")
    # A title, or a line such as "Target, income", may hold the name too.
    position = _first_full([i for i, count in enumerate(named) if count == most], filled)
    rows_above = sum(count >= filled[position] for count in filled[:position])
    if most == 1 and rows_above and _is_value(head, position, wanted, rows_above):
        raise NameNotFoundError(
            f"{source} has no column {shown(wanted[0])}, only cells with that value. "
            "Give the name at the top of the column."
        )
    return position


def _first_full(positions: Sequence[int], filled: Sequence[int]) -> int:
    fullest = max(filled[i] for i in positions)
    return next(i for i in positions if 2 * filled[i] > fullest)


def _is_value(head: Rows, position: int, wanted: Sequence[str], rows_above: int) -> bool:
    """Is the name a cell in the body of a table, as when a class is given for the target?"""
    column = count_named([[cell] for cell in head[position]], wanted).index(1)
    below = [row[column : column + 1] for row in head[position + 1 :]]
    return any(count_named(below, wanted)) or (rows_above > 2 and len(head[position]) > 2)
