"""Gradient boosting by LightGBM, kept as plain trees."""

from typing import Any

import numpy as np

from fewlabels.core.arrays import FloatArray, IntArray
from fewlabels.core.committee.forest import Trees


def fit_boosting(
    features: FloatArray, codes: IntArray, n_classes: int, rng: np.random.Generator
) -> Trees:
    """Trees whose leaves sum to logits."""
    import lightgbm  # Slow to import, and most fits have too few labels for it.

    task = {"objective": "multiclass", "num_class": n_classes}
    settings = {
        **(task if n_classes > 2 else {"objective": "binary"}),
        "num_leaves": int(np.clip(len(codes) // 150, 6, 31)),
        "min_data_in_leaf": 10,
        "feature_fraction_bynode": 0.5,
        "lambda_l2": 1.0,
        "max_bin": 127,
        "use_missing": False,
        "seed": int(rng.integers(2**31)),
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    n_rounds = 120 if n_classes < 10 else 60
    booster = lightgbm.train(settings, lightgbm.Dataset(features, codes), n_rounds)
    return flatten_booster(booster.dump_model(), features.shape[1], n_classes)


def flatten_booster(dump: dict[str, Any], n_features: int, n_classes: int) -> Trees:
    """From `Booster.dump_model()`. A binary model's trees vote for class 1."""
    nodes = [
        (tree["tree_structure"], tree["tree_index"] % n_classes if n_classes > 2 else 1)
        for tree in dump["tree_info"]
    ]
    roots, rows = np.arange(len(nodes), dtype=np.uint32), []
    for position, (node, vote) in enumerate(nodes):  # The list grows as it is walked.
        if "leaf_value" in node:
            rows.append((0, 0.0, position, vote, node["leaf_value"]))
        else:
            rows.append((node["split_feature"], node["threshold"], len(nodes), vote, 0.0))
            nodes += [(node["left_child"], vote), (node["right_child"], vote)]
    feature, exact, child, votes, value = np.array(rows).T
    # Rounded down, a threshold splits float32 features exactly as the original does.
    threshold = exact.astype(np.float32)
    threshold = np.where(threshold > exact, np.nextafter(threshold, np.float32(-np.inf)), threshold)
    feature, child, votes = (part.astype(np.uint32) for part in (feature, child, votes))
    value = value.astype(np.float32)
    return Trees(n_features, n_classes, roots, feature, threshold, child, votes, value)
