"""`fewlabels demo`: a fit whose every answer can be checked."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fewlabels.cli import terminal
from fewlabels.cli.fit import Settings, output_paths, pose, solve
from fewlabels.cli.outputs import check_outputs
from fewlabels.core.arrays import FloatArray, IntArray
from fewlabels.datasets import hide_labels
from fewlabels.report.wording import percent
from fewlabels.tables.table import Table

N_LABELS = 80
FAVOR = 8
"""How many times as likely a malignant tumour is to keep its label."""


def run_demo(out: Path, seed: int) -> None:
    """Hide most diagnoses of a real table, fit, and compare with what was hidden."""
    settings = Settings(seed=seed)
    check_outputs(output_paths(out, settings), [])
    X, target = load_breast_cancer(return_X_y=True, as_frame=True)
    truth = (target == 0).to_numpy(np.intp)
    names = np.array(["benign", "malignant"], object)
    y = hide_labels(names[truth], N_LABELS, by_class=[1, FAVOR], random_state=seed)
    terminal.say(
        f"The table describes {len(X)} breast tumours (Wolberg, Street and Mangasarian, bundled "
        f"with scikit-learn). All but {N_LABELS} diagnoses are hidden, and malignant ones are "
        f"{FAVOR} times as likely to be kept. fewlabels is not told this."
    )
    cells = pa.Table.from_pandas(X.assign(diagnosis=y), preserve_index=False)
    table = Table(cells, tuple(cells.column_names))
    problem = pose(table, table.names, "diagnosis", settings)
    model = solve(problem, out, settings)

    labeled, hidden = problem.labeled, ~problem.labeled
    plain = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[labeled], truth[labeled])
    ours = _scores(model.label_distributions_[hidden], truth[hidden])
    theirs = _scores(plain.predict_proba(X[hidden]), truth[hidden])
    low, high = model.mechanism_.class_shares_interval[1]
    share = f"{percent(model.mechanism_.class_shares[1])} ({percent(low)} to {percent(high)})"
    plain_share = percent(plain.predict_proba(X)[:, 1].mean())
    terminal.section(
        f"Beside the truth, and the {hidden.sum()} hidden diagnoses",
        "The last column is logistic regression on the labelled rows. --seed hides other labels.",
    )
    terminal.columns(
        [
            ["", "truth", "fewlabels", "ignoring the bias"],
            ["labels picked by", "class", str(model.mechanism_.kind), "random (assumed)"],
            ["malignant share", percent(truth.mean()), share, plain_share],
            ["wrong diagnoses", "", ours[0], theirs[0]],
            ["log loss", "", ours[1], theirs[1]],
        ]
    )


def _scores(proba: FloatArray, truth: IntArray) -> tuple[str, str]:
    wrong = proba.argmax(axis=1) != truth
    return f"{wrong.sum()} ({percent(wrong.mean())})", f"{log_loss(truth, proba):.3f}"
