"""Reading and writing a large CSV file, beside pandas. Prints CPU seconds.

python benchmarks/files.py [--rows N]
"""

import argparse
import csv
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from fewlabels.tables.predictions import with_predictions
from fewlabels.tables.reading import Source, read_table
from fewlabels.tables.writing import write_table


def make_frame(n_rows):
    """Ten numbers, four categories and a label on one row in a hundred."""
    rng = np.random.default_rng(0)
    towns = np.array(["Zürich", "Oslo", "São Paulo", "Lima", "New York"])
    columns = {f"x{i}": rng.normal(50, 10, n_rows).round(2) for i in range(10)}
    columns |= {f"town{i}": rng.choice(towns, n_rows) for i in range(4)}
    labels = rng.choice(["", "yes", "no"], n_rows, p=[0.99, 0.005, 0.005])
    return pd.DataFrame(columns | {"label": labels})


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def compare(task, ours, theirs):
    print(f"{task:<36}{cpu_seconds(ours):>10.2f}{cpu_seconds(theirs):>10.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    n_rows = parser.parse_args().rows
    frame = make_frame(n_rows)
    plain = frame.to_csv(index=False, lineterminator="\n")
    layouts = {
        "read, text in quotation marks": frame.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC),
        "read, rows omit the last comma": plain.replace(",\n", "\n"),
        "read": plain,
    }
    print(f"{f'{n_rows:,} rows, 15 columns':<36}{'fewlabels':>10}{'pandas':>10}")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        read = partial(read_table, Source(path), ["label"])
        for task, text in layouts.items():
            path.write_bytes(text.encode())
            compare(task, read, partial(pd.read_csv, path, dtype=str, keep_default_na=False))
        proba = np.random.default_rng(0).dirichlet([1, 1], n_rows)
        table = with_predictions(read(), ["no", "yes"], proba, np.dstack([proba, proba]))
        compare(
            "write, with predictions",
            partial(write_table, table, path, ".csv"),
            partial(table.cells.to_pandas().to_csv, path, index=False),
        )


if __name__ == "__main__":
    main()
