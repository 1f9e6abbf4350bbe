"""Do the 95% intervals of `evaluation_` hold the figures found on test rows?"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from cases import SCENARIOS, draw_case, table_paths
from sklearn import metrics

from fewlabels import DebiasedClassifier, FewLabelsClassifier

METHODS = {"default": FewLabelsClassifier, "debiased": DebiasedClassifier}


def compare(model, case):
    """Each metric's name, estimates and true values."""
    truth, proba = case.test_truth, model.predict_proba(case.test_table)
    predicted, ranked = proba.argmax(axis=1), proba[:, 1] if proba.shape[1] == 2 else proba
    found = model.evaluation_
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        truth, predicted, zero_division=np.nan
    )
    yield "accuracy", [found.accuracy], [np.mean(predicted == truth)]
    yield "balanced accuracy", [found.balanced_accuracy], [recall.mean()]
    yield "log loss", [found.log_loss], [metrics.log_loss(truth, proba)]
    yield "Brier score", [found.brier], [metrics.brier_score_loss(truth, ranked)]
    yield "AUC", [found.auc], [metrics.roc_auc_score(truth, ranked, multi_class="ovr")]
    yield "precision", found.precision, precision
    yield "recall", found.recall, recall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--method", choices=METHODS, default="default")
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[3, 4, 5])
    args = parser.parse_args()
    rows = []
    for path in table_paths(args.data).values():
        for scenario in args.scenarios:
            for seed in args.seeds:
                case = draw_case(path, scenario, seed)
                model = METHODS[args.method](random_state=seed).fit(case.table, case.y)
                for metric, estimates, values in compare(model, case):
                    pairs = [
                        (each.lower <= value <= each.upper, each.upper - each.lower)
                        for each, value in zip(estimates, values, strict=True)
                        if not np.isnan(value)
                    ]
                    rows.append((metric, scenario, *np.mean(pairs, axis=0)))
    table = pd.DataFrame(rows, columns=["metric", "scenario", "covers", "width"])
    print(table.pivot_table(index="metric", columns="scenario", sort=False).round(2).to_string())


if __name__ == "__main__":
    main()
