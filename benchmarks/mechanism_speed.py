"""`estimate_mechanism`, with its intervals and p-value, beside QuaPy's EM, which gives neither."""

import time
from functools import partial

import numpy as np
from quapy.method.aggregative import EMQ
from scipy.special import softmax

from fewlabels import estimate_mechanism

N_CLASSES = 10
LABELS_PER_CLASS = 100


def timed(call):
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def main() -> None:
    rng = np.random.default_rng(0)
    shares = 0.75 ** np.arange(N_CLASSES)
    for n_rows in (10_000, 1_000_000):
        labels = np.repeat(np.arange(N_CLASSES), LABELS_PER_CLASS)
        hidden = rng.choice(N_CLASSES, n_rows - len(labels), p=shares / shares.sum())
        truth, y = np.append(labels, hidden), np.append(labels, np.full(len(hidden), np.nan))
        X = rng.standard_normal((n_rows, N_CLASSES)) + 2 * np.eye(N_CLASSES)[truth]
        proba, true_shares = softmax(2 * X, axis=1), np.bincount(truth) / n_rows

        prior = np.full(N_CLASSES, 1 / N_CLASSES)
        peer, (found, _) = timed(partial(EMQ.EM, prior, proba[len(labels) :]))
        error = np.abs((LABELS_PER_CLASS + len(hidden) * found) / n_rows - true_shares).sum() / 2
        print(f"{n_rows:,} rows\n  QuaPy EM    {peer:.3f} s, share error {error:.4f}")
        for method in ("likelihood", "moments", "auto"):
            seconds, mechanism = timed(partial(estimate_mechanism, proba, y, method))
            error = np.abs(mechanism.class_shares - true_shares).sum() / 2
            print(f"  {method:11} {seconds:.3f} s, share error {error:.4f}, {peer / seconds:.1f}x")


if __name__ == "__main__":
    main()
