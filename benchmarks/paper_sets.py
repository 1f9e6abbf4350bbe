"""The default classifier on the six data sets and label budgets of Rodriguez et al. (2023)."""

import argparse
from pathlib import Path

import numpy as np

from fewlabels import FewLabelsClassifier
from fewlabels.reproduce.paper_tables import PAPER_TABLES
from fewlabels.reproduce.venn_abers import draw_split

N_SPLITS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder, results = parser.parse_args().data, []
    for table in PAPER_TABLES:
        X, y = table.load(folder)
        splits = (draw_split(X, y, table.calibration_rows, seed) for seed in range(N_SPLITS))
        accuracy = [
            FewLabelsClassifier(random_state=0).fit(s.X, s.y).score(s.test_X, s.test_y)
            for s in splits
        ]
        results.append((np.mean(accuracy), table.published_final[-1]))
        print(f"{table.name:14} {results[-1][0]:.3f}   published {results[-1][1]:.3f}")
    ours, published = np.mean(results, axis=0)
    print(f"{'Mean':14} {ours:.3f}   published {published:.3f}")


if __name__ == "__main__":
    main()
