"""What a user would otherwise reach for: three supervised models, three semi-supervised ones, and
two of QuaPy's estimates of class shares, each used to shift a logistic regression.
"""

import time
from collections.abc import Iterator

import numpy as np
from cases import Case
from quapy.method.aggregative import EMQ, KDEyML
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

TIMED_PEER = "self-training forest"
LOGISTIC, FOREST = LogisticRegression(max_iter=300), RandomForestClassifier(random_state=0)
SUPERVISED = {
    "logistic": LOGISTIC,
    "forest": FOREST,
    "boosting": HistGradientBoostingClassifier(min_samples_leaf=10),
}
SEMI_SUPERVISED = {
    "self-training logistic": SelfTrainingClassifier(LOGISTIC),
    TIMED_PEER: SelfTrainingClassifier(FOREST),
    "label spreading": LabelSpreading("knn", n_neighbors=10, alpha=0.9),
}


def run_peers(case: Case) -> Iterator[tuple[str, np.ndarray, np.ndarray, float]]:
    """Each peer's name, test probabilities, class shares among the training rows, and fit time."""
    known = case.matrix[case.labeled], case.truth[case.labeled]
    everything = case.matrix, np.where(case.labeled, case.truth, -1)
    unlabeled, counts = case.matrix[~case.labeled], np.bincount(known[1])

    def among_all_rows(unlabeled_shares: np.ndarray) -> np.ndarray:
        return (counts + len(unlabeled) * unlabeled_shares) / len(case.truth)

    for name, peer in (SUPERVISED | SEMI_SUPERVISED).items():
        start = time.perf_counter()
        model = clone(peer).fit(*(known if name in SUPERVISED else everything))
        seconds = time.perf_counter() - start
        # Label spreading gives NaN where no label reaches.
        proba = model.predict_proba(np.vstack([unlabeled, case.test_matrix]))
        own, test = np.split(np.nan_to_num(proba, nan=1 / len(counts)), [len(unlabeled)])
        yield name, test, among_all_rows(own.mean(axis=0)), seconds

    unshifted = clone(LOGISTIC).fit(*known).predict_proba(case.test_matrix)
    quantifiers = {
        "QuaPy EMQ": EMQ(clone(LOGISTIC)),
        "QuaPy KDEy": KDEyML(clone(LOGISTIC), val_split=int(min(5, counts.min()))),
    }
    for name, quantifier in quantifiers.items():
        shares = among_all_rows(quantifier.fit(*known).predict(unlabeled))
        shifted = unshifted * shares / counts
        yield name, shifted / shifted.sum(axis=1, keepdims=True), shares, np.nan
