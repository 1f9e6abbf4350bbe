"""The six data sets of Rodriguez et al. (2023), with the settings and results published there."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml, load_breast_cancer, load_digits
from sklearn.model_selection import train_test_split

from fewlabels import InputError
from fewlabels.core.arrays import FloatArray, IntArray

OPENML_IDS = {"australian": 40981, "banknote": 1462, "heart": 49, "adult": 1590}
ADULT_ROWS = 5000
FEWEST_ROWS = 200

Rows = tuple[FloatArray, IntArray]


@dataclass(frozen=True)
class PaperTable:
    """One row of Tables 1 and 2. Published accuracies are for hard, soft and credal labels."""

    name: str
    load: Callable[[Path | None], Rows]
    hidden_units: int
    learning_rate: float
    calibration_rows: int
    published_final: tuple[float, float, float]
    published_mean: tuple[float, float, float]
    published_deviation: tuple[float, float, float]


def _breast_cancer(_: Path | None) -> Rows:
    X, y = load_breast_cancer(return_X_y=True)
    return X, y


def _digits(_: Path | None) -> Rows:
    X, digit = load_digits(return_X_y=True)
    return X, digit % 2


def _australian(folder: Path | None) -> Rows:
    """Category codes count as numbers. A file may spell them c1, c2 and so on."""
    table = _read("australian", folder)
    codes = table.select_dtypes(exclude="number").columns.drop("target", errors="ignore")
    for name in codes:
        table[name] = pd.to_numeric(table[name].astype(str).str.removeprefix("c"), errors="coerce")
    return _one_hot(table)


def _banknote(folder: Path | None) -> Rows:
    return _one_hot(_read("banknote", folder).drop_duplicates())


def _heart(folder: Path | None) -> Rows:
    return _one_hot(_read("heart", folder).dropna())


def _adult(folder: Path | None) -> Rows:
    table = _read("adult", folder)
    table = table.drop(columns=["native_country", "native-country"], errors="ignore")
    if len(table) > ADULT_ROWS + 1:
        table, _ = train_test_split(
            table, train_size=ADULT_ROWS, stratify=table["target"], random_state=0
        )
    return _one_hot(table)


def _read(name: str, folder: Path | None) -> pd.DataFrame:
    """The table, with its class in the column "target"."""
    if folder is None:
        try:
            X, y = fetch_openml(data_id=OPENML_IDS[name], as_frame=True, return_X_y=True)
        except OSError as error:
            raise InputError(
                f"Could not download {name} from OpenML ({error}). Check the connection, or give "
                f"--data a folder that holds tabular/{name}.csv.gz."
            ) from error
        downloaded: pd.DataFrame = X.assign(target=y)
        return downloaded
    path = folder / "tabular" / f"{name}.csv.gz"
    if not path.is_file():
        raise InputError(f"There is no {path}. Add it, or leave out --data to use OpenML.")
    try:
        table = pd.read_csv(path)
    except (ValueError, EOFError, OSError) as error:
        raise InputError(f"{path} cannot be read as a gzipped CSV file. Replace it.") from error
    if "target" not in table or table["target"].nunique(dropna=False) != 2:
        raise InputError(f'{path} needs a column "target" that holds two classes.')
    if len(table) < FEWEST_ROWS:
        raise InputError(f"{path} has only {len(table)} rows. Replace it with the whole table.")
    return table


def _one_hot(table: pd.DataFrame) -> Rows:
    codes, _ = pd.factorize(table["target"].astype(str), sort=True)
    return pd.get_dummies(table.drop(columns="target")).to_numpy(np.float64), codes


# fmt: off
PAPER_TABLES = (
    PaperTable("Breast cancer", _breast_cancer, 5, 0.01, 23,
               (0.961, 0.962, 0.968), (0.953, 0.951, 0.959), (0.019, 0.009, 0.015)),
    PaperTable("Digits", _digits, 10, 0.01, 72,
               (0.882, 0.838, 0.876), (0.851, 0.817, 0.838), (0.032, 0.018, 0.025)),
    PaperTable("Australian", _australian, 4, 0.005, 28,
               (0.857, 0.851, 0.859), (0.815, 0.789, 0.827), (0.026, 0.023, 0.014)),
    PaperTable("Banknote", _banknote, 2, 0.01, 54,
               (0.980, 0.976, 0.986), (0.907, 0.881, 0.926), (0.007, 0.013, 0.008)),
    PaperTable("Heart", _heart, 5, 0.005, 21,
               (0.815, 0.820, 0.818), (0.775, 0.768, 0.782), (0.039, 0.036, 0.035)),
    PaperTable("Adult", _adult, 10, 0.001, 20,
               (0.578, 0.713, 0.745), (0.578, 0.653, 0.741), (0.018, 0.029, 0.017)),
)
# fmt: on
