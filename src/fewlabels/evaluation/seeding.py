"""From scikit-learn's `random_state` to the generator that the maths takes."""

import numpy as np
from sklearn.utils import check_random_state

Seed = int | np.random.RandomState | None


def make_rng(random_state: Seed) -> np.random.Generator:
    """The same generator for the same integer; a `RandomState` moves on by one draw."""
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
