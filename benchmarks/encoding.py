"""CPU time to learn a column schema and encode, beside a scikit-learn ColumnTransformer.

Usage: python benchmarks/encoding.py --data DIR
"""

import argparse
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fewlabels.estimators.inputs import fit_encoder


def milliseconds(run, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def mixed_table(n_rows=4000):
    rng = np.random.default_rng(0)
    numbers = rng.lognormal(size=(n_rows, 40)).round(2)
    numbers[rng.random(numbers.shape) < 0.02] = np.nan
    words = rng.choice(["north", "south", "east", "west", "centre"], (n_rows, 20))
    return pd.DataFrame(numbers).add_prefix("n").join(pd.DataFrame(words).add_prefix("c"))


def peer():
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    words = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (words, make_column_selector(dtype_exclude="number")),
    )


def measure(name, table, repeats):
    model, labeled = SimpleNamespace(), np.arange(len(table)) % 40 == 0
    as_text, row = table.astype("str").fillna(""), table[:1]
    fit = partial(
        fit_encoder, model, labeled=labeled, ignore=(), column_kinds=None, untouched=False
    )
    encoder, _ = fit(table[:4000], labeled=labeled[:4000])
    transformer = peer().fit(table[:4000])
    print(
        f"{name:<22}"
        f"{milliseconds(lambda: fit(table), repeats):>8.0f}"
        f"{milliseconds(lambda: fit(as_text), repeats):>14.0f}"
        f"{milliseconds(lambda: peer().fit_transform(table), repeats):>14.0f}"
        f"{milliseconds(lambda: next(encoder.batches(model, row, 1)), 50):>10.2f}"
        f"{milliseconds(lambda: transformer.transform(row), 50):>14.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    adult = pd.read_csv(parser.parse_args().data / "tabular/adult.csv.gz").drop(columns="target")
    print(f"{'ms':<22}{'fit':>8}{'fit as text':>14}{'peer':>14}{'one row':>10}{'peer':>14}")
    measure("4,000 x 60 mixed", mixed_table(), 5)
    measure("Adult, 1,000,000 rows", adult.sample(1_000_000, replace=True, random_state=0), 1)


if __name__ == "__main__":
    main()
