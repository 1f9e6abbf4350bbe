"""From an estimator's X to features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabels.core.arrays import BoolArray, FloatArray
from fewlabels.core.scaling import Scaling, fit_scaling
from fewlabels.tables.schema import Schema, learn_schema


@dataclass(frozen=True)
class Encoder:
    schema: Schema
    scaling: Scaling
    untouched: bool

    @property
    def feature_columns(self) -> tuple[str, ...]:
        return self.schema.feature_columns

    def batches(self, estimator: Any, X: Any, size: int) -> Iterator[Any]:
        yield X if self.untouched else self.scaling.transform(self.schema.encode(X))


def fit_encoder(
    estimator: Any, X: Any, labeled: BoolArray, ignore: Any, column_kinds: Any, untouched: bool
) -> tuple[Encoder, FloatArray]:
    schema = learn_schema(X, labeled, ignore, column_kinds)
    matrix = schema.encode(X)
    scaling = fit_scaling(matrix, schema.numeric)
    estimator.n_features_in_ = np.shape(X)[-1]
    return Encoder(schema, scaling, untouched), scaling.transform(matrix)
