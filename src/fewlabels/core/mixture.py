"""Class shares among the unlabelled rows, from their mean score.

If labelling depends on the class alone, that mean is a mixture of the labelled classes' mean
scores, whatever the quality of the model. The means carry Gaussian error.
"""

from collections.abc import Sequence

import numpy as np

from fewlabels.core.arrays import FloatArray, IntArray, normalize, one_hot, row_sums, softmax

PSEUDO_ROWS = 3.0
"""Each class's variance gains this many rows scored as the model expects, so it is never 0."""

WORTH = 0.7
"""A held-out row counts as this much of an independent one: it also trained the other folds."""

NOISE_FLOOR = 0.01
N_MOVES = 8

IMBALANCES = {0.2: 0.2, 1.0: 0.4, 3.0: 0.4}
"""Prior deviations of the log class shares (nearly even, uneven, extreme), and their weights."""


class ScoreMixture:
    """The likelihood of the shares, and their posterior.

    `labeled` (m, K) are held-out scores, with their `codes`; `weights` (m,) make them stand for
    the `unlabeled` (u, K) rows of their class.
    """

    def __init__(
        self, labeled: FloatArray, codes: IntArray, weights: FloatArray, unlabeled: FloatArray
    ) -> None:
        members = one_hot(codes, labeled.shape[1]) * weights[:, None]
        totals = members.sum(axis=0)
        self._log_shares = np.log(totals) - np.log(totals).mean()
        self._sizes = WORTH * totals**2 / np.square(members).sum(axis=0)
        self._means = (members / totals).T @ labeled
        self._target = unlabeled.mean(axis=0)
        self._rows = np.concatenate([labeled, unlabeled])
        expected = PSEUDO_ROWS * normalize(unlabeled.T)
        self._members = normalize(np.hstack([(members * self._sizes / totals).T, expected]))
        self._centers = self._members @ self._rows
        self._target_noise = np.cov(self._rows.T) / len(unlabeled)
        self.expect(softmax(self._log_shares))

    def expect(self, shares: FloatArray) -> None:
        """The noise depends on the shares themselves: work it out at these."""
        factors = shares**2 / self._sizes
        second = (self._rows.T * (factors @ self._members)) @ self._rows
        within = second - (self._centers.T * factors) @ self._centers
        floor = NOISE_FLOOR * factors.mean() * np.eye(len(shares))
        self._whitening = np.linalg.inv(np.linalg.cholesky(within + self._target_noise + floor)).T

    def draw(self, biases: Sequence[float], n_draws: int, rng: np.random.Generator) -> FloatArray:
        """(n_draws, K) shares, if log propensities have one of these deviations, a priori."""
        means, target = self._means @ self._whitening, self._target @ self._whitening
        posteriors, evidence = [], []
        for bias in biases:
            for imbalance, weight in IMBALANCES.items():
                # The log label counts are the log shares plus the bias and sampling noise.
                noise = bias**2 + 1 / self._sizes
                total = noise + imbalance**2
                gaps = self._log_shares - np.average(self._log_shares, weights=1 / total)
                misfit = (gaps**2 / total + np.log(total)).sum() + np.log((1 / total).sum())
                trust = imbalance**2 / total
                posterior = _Posterior(means, target, trust * gaps, np.sqrt(trust * noise))
                posteriors.append(posterior)
                evidence.append(np.log(weight) - misfit / 2 + posterior.log_evidence)
        sizes = rng.multinomial(n_draws, softmax(np.array(evidence)))
        parts = zip(posteriors, sizes, strict=True)
        return np.concatenate([posterior.draw(size, rng) for posterior, size in parts if size])


class _Posterior:
    """Shares `softmax(center + deviation * offsets)`, with standard normal offsets a priori,
    given that `shares @ means` is `target` up to standard normal noise.
    """

    def __init__(
        self, means: FloatArray, target: FloatArray, center: FloatArray, deviation: FloatArray
    ) -> None:
        self._means, self._target, self._center, self._deviation = means, target, center, deviation
        mode, lengths = np.zeros(len(center)), 0.5 ** np.arange(8)[:, None]
        for _ in range(30):  # Gauss-Newton
            shares = self._shares(mode)
            slopes = (deviation * shares)[:, None] * (means - shares @ means)
            precision = slopes @ slopes.T + np.eye(len(mode))
            gradient = slopes @ (shares @ means - target) + mode
            step = np.linalg.solve(precision, gradient)
            if gradient @ step < 0.01:
                break
            trials = mode - lengths * step
            mode = trials[self._energy(trials).argmin()]
        self._mode, self._root = mode, np.linalg.inv(np.linalg.cholesky(precision))
        self.log_evidence = float(np.log(np.diag(self._root)).sum() - self._energy(mode))

    def draw(self, n_draws: int, rng: np.random.Generator) -> FloatArray:
        """Start from Laplace's approximation; Metropolis moves then give rare classes' skew."""

        def log_ratio(units: FloatArray) -> FloatArray:
            return row_sums(units * units)[:, 0] / 2 - self._energy(self._mode + units @ self._root)

        units = rng.standard_normal((n_draws, len(self._mode)))
        ratios = log_ratio(units)
        for _ in range(N_MOVES):  # Each proposal keeps the approximation invariant.
            proposed = 0.6 * units + 0.8 * rng.standard_normal(units.shape)
            new = log_ratio(proposed)
            accepted = new - ratios > -rng.exponential(size=n_draws)
            units[accepted], ratios[accepted] = proposed[accepted], new[accepted]
        return self._shares(self._mode + units @ self._root)

    def _shares(self, offsets: FloatArray) -> FloatArray:
        return softmax(self._center + self._deviation * offsets)

    def _energy(self, offsets: FloatArray) -> FloatArray:
        gaps = self._shares(offsets) @ self._means - self._target
        return (row_sums(gaps * gaps) + row_sums(offsets * offsets))[..., 0] / 2
