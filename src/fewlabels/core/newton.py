"""Newton's step under the constraint that no value is negative."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from fewlabels.core.arrays import FloatArray


def nonnegative_step(values: FloatArray, gradient: FloatArray, hessian: FloatArray) -> FloatArray:
    """The step that minimises the quadratic model while `values + step` stays non-negative.

    `hessian` must be positive definite. Only its lower half is read.
    """
    root = np.linalg.cholesky(hessian)
    aim = root.T @ values - solve_triangular(root, gradient, lower=True)
    step: FloatArray = nnls(root.T, aim, maxiter=30 * len(values))[0] - values
    return step
