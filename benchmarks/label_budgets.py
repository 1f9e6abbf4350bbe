"""The default classifier beside default LightGBM and a random forest, at each label budget.

Labels are picked at random. Figures are geometric means over the tables that have enough rows.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from cases import draw_case, error_and_log_loss, geometric_mean, table_paths
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier

from fewlabels import FewLabelsClassifier


def run_case(name: str, path: Path, n_labels: int, seed: int) -> list[dict]:
    """A budget of 2 means two labels a class."""
    case = draw_case(path, "random", seed, n_rows=max(4000, 2 * n_labels), n_labels=n_labels)
    if len(case.truth) < n_labels:
        return []
    known = case.matrix[case.labeled], case.truth[case.labeled]
    contenders = {
        "fewlabels": (FewLabelsClassifier(random_state=0), (case.table, case.y), case.test_table),
        "LightGBM": (LGBMClassifier(verbose=-1, n_jobs=1), known, case.test_matrix),
        "forest": (RandomForestClassifier(random_state=0), known, case.test_matrix),
    }
    rows = []
    for method, (model, training, test) in contenders.items():
        start = time.perf_counter()
        model.fit(*training)
        row = {"seconds": time.perf_counter() - start}
        row |= error_and_log_loss(model.predict_proba(test), case.test_truth)
        rows.append(row | {"labels": n_labels, "table": name, "method": method})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--labels", type=int, nargs="+", default=[2, 1000, 10_000, 20_000])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    results = Parallel(args.jobs)(
        delayed(run_case)(name, path, n_labels, args.seed)
        for n_labels in args.labels
        for name, path in table_paths(args.data).items()
    )
    frame = pd.DataFrame([row for rows in results for row in rows])
    measures = ["error", "log_loss"]
    for n_labels, rows in frame.groupby("labels"):
        by_table = rows.pivot_table([*measures, "seconds"], "table", "method")
        print(f"\n{n_labels:,} labels\n{by_table.round(3).to_string()}")
        print(geometric_mean(by_table).unstack().round(4))
        for measure in measures:
            best_peer = by_table[measure].drop(columns="fewlabels").min(axis=1)
            wins = np.sum(by_table[measure]["fewlabels"] <= best_peer)
            print(f"{measure}: no worse than the better peer on {wins} of {len(by_table)} tables")


if __name__ == "__main__":
    main()
