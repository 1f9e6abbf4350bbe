"""How large a file may be. Each limit is far above real use, and is checked before the work."""

from fewlabels.errors import InputError

MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 1_000_000
MAX_CELLS = 500_000_000
MAX_UNPACKED_BYTES = 2 * 2**30


def check_shape(source: str, n_rows: int, n_columns: int) -> None:
    """Refuse a table that is too wide or holds too many cells."""
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{source} has over {MAX_COLUMNS:,} columns, which is the limit. Remove some."
        )
    if n_rows * n_columns > MAX_CELLS:
        raise InputError(
            f"{source} has over {MAX_CELLS:,} cells, which is the limit. Split the file."
        )


def check_unpacked(source: str, n_bytes: int) -> None:
    """Refuse a file that is, or unpacks to, too many bytes."""
    if n_bytes > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{source} holds over {MAX_UNPACKED_BYTES / 2**30:.3g} GiB when unpacked, "
            "which is the limit. Split the file."
        )
