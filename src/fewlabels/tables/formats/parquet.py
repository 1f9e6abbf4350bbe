"""Reading Parquet."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fewlabels.errors import InputError
from fewlabels.tables.formats import limits
from fewlabels.tables.formats.grid import column_names
from fewlabels.tables.table import Table


def read_parquet(path: Path) -> Table:
    """Every row and column, with its type."""
    with path.open("rb") as file:
        try:
            parquet = pq.ParquetFile(file)
            about = parquet.metadata
            limits.check_shape(path.name, about.num_rows, about.num_columns)
            groups = map(about.row_group, range(about.num_row_groups))
            limits.check_unpacked(path.name, sum(group.total_byte_size for group in groups))
            cells = parquet.read()
            cells.validate(full=True)
            header = tuple(cells.column_names)
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, UnicodeError):
            raise InputError(
                f"{path.name} is cut short or is not a Parquet file. Copy or export it again."
            ) from None
    return Table(cells.rename_columns(column_names(header, path.name)), header)
