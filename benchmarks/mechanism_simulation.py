"""With a known truth: do the poster's estimates converge, and is the debiased risk unbiased?"""

from typing import get_args

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from fewlabels import estimate_mechanism
from fewlabels.core.risk import LossName, risk_weights, unlabeled_loss

SHARES = np.array([0.6, 0.3, 0.1])
PROPENSITY = np.array([0.05, 0.1, 0.4])
GAP = 1.5


def draw_rows(n_rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    truth = rng.choice(3, n_rows, p=SHARES)
    return rng.standard_normal((n_rows, 3)) + GAP * np.eye(3)[truth], truth


def draw_codes(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(len(truth)) < PROPENSITY[truth], truth, -1)


def convergence(rng: np.random.Generator):
    for n_rows in np.repeat([1000, 10_000, 100_000], 60):
        X, truth = draw_rows(n_rows, rng)
        codes = draw_codes(truth, rng)
        labeled = X[codes >= 0], codes[codes >= 0]
        proba = LogisticRegression().fit(*labeled).predict_proba(X)
        proba[codes >= 0] = cross_val_predict(
            LogisticRegression(), *labeled, method="predict_proba"
        )
        shares = np.bincount(truth) / n_rows
        for method in ("moments", "likelihood"):
            found = estimate_mechanism(proba, codes, method)
            lower, upper = found.class_shares_interval.T
            yield {
                "method": method,
                "rows": n_rows,
                "error of log propensity": np.abs(np.log(found.propensity / PROPENSITY)).mean(),
                "share covered": np.mean((lower <= shares) & (shares <= upper)),
                "interval width": np.mean(upper - lower),
            }


def risk_errors(rng: np.random.Generator):
    X, truth = draw_rows(2000, rng)
    proba = softmax(GAP * X + np.log(SHARES), axis=1)
    other = softmax(X, axis=1)
    intervals = np.stack([0.9 * other, 0.9 * other + 0.1], axis=-1)
    cross_entropy = -np.log(proba[np.arange(len(truth)), truth])
    losses = {name: unlabeled_loss(name, proba, 0.8, intervals) for name in get_args(LossName)}
    for _ in range(4000):
        codes = draw_codes(truth, rng)
        settings = {
            "debiased": risk_weights(codes, PROPENSITY, 1),
            "classical": risk_weights(codes, np.full(3, np.mean(codes >= 0)), 1, debiased=False),
        }
        for risk, (labeled, unlabeled) in settings.items():
            for name, loss in losses.items():
                error = labeled @ cross_entropy + unlabeled @ loss.values - cross_entropy.mean()
                yield {"risk": risk, "loss": name, "less the full-data risk": error}


def main() -> None:
    rng = np.random.default_rng(0)
    print(pd.DataFrame(convergence(rng)).groupby(["method", "rows"]).mean().round(3).to_string())
    errors = pd.DataFrame(risk_errors(rng)).groupby(["risk", "loss"])
    print(errors.agg(["mean", "sem"]).round(4).to_string())


if __name__ == "__main__":
    main()
