"""The column schema: learned at fit, reapplied by name."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fewlabels.core.arrays import BoolArray, FloatArray


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    fill: float
    levels: tuple[str, ...]


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str


@dataclass(frozen=True)
class Schema:
    used: tuple[Column, ...]
    left_out: tuple[LeftOut, ...]

    @property
    def feature_columns(self) -> tuple[str, ...]:
        return tuple(c.name for c in self.used for _ in c.levels or [""])

    @property
    def numeric(self) -> BoolArray:
        return np.array([not c.levels for c in self.used for _ in c.levels or [""]])

    def encode(self, X: Any) -> FloatArray:
        frame = pd.DataFrame(X).rename(columns=str)
        return np.column_stack(
            [
                frame[c.name].astype(str).to_numpy(object)[:, None] == np.array(c.levels, object)
                if c.levels
                else pd.to_numeric(frame[c.name], errors="coerce").fillna(c.fill)
                for c in self.used
            ]
        ).astype(float)

    def unreadable_cells(self, X: Any) -> list[tuple[str, int, str]]:
        return []


def learn_schema(X: Any, labeled: BoolArray, ignore: Any = (), kinds: Any = None) -> Schema:
    used = []
    for name, cells in pd.DataFrame(X).rename(columns=str).drop(columns=list(ignore)).items():
        numbers = pd.to_numeric(cells, errors="coerce")
        if numbers.notna().mean() > 0.5:
            used.append(Column(str(name), "number", float(numbers.median()), ()))
        else:
            levels = tuple(cells.astype(str).value_counts().index[:64])
            used.append(Column(str(name), "category", 0.0, levels))
    return Schema(tuple(used), tuple(LeftOut(name, "ignored") for name in ignore))
