"""The paper's way of training, as parameters of the public estimators.

What the paper leaves unsaid follows the authors' released code: ten epochs an iteration, no
shuffling, and a warm start.
"""

from typing import Literal

from fewlabels import CredalNetworkClassifier, SelfLearningClassifier
from fewlabels.core.arrays import FloatArray

Strategy = Literal["hard", "soft", "credal"]

TRAINING_ROWS = 80
BATCH_SIZE = 10
EPOCHS = 10
ITERATIONS = 30


def paper_network(hidden_units: int, learning_rate: float) -> CredalNetworkClassifier:
    """Plain SGD on the features as they are."""
    return CredalNetworkClassifier(
        hidden_units,
        optimizer="sgd",
        learning_rate=learning_rate,
        batch_size=BATCH_SIZE,
        epochs=EPOCHS,
        weight_decay=0,
        noise=0,
        shuffle=False,
        encode=False,
    )


def fit_self_learning(
    X: FloatArray,
    y: FloatArray,
    network: CredalNetworkClassifier,
    strategy: Strategy,
    calibration_rows: int,
    seed: int,
    iterations: int = ITERATIONS,
) -> SelfLearningClassifier:
    """One model and a fixed calibration set, with no stopping, smoothing or bias correction."""
    model = SelfLearningClassifier(
        network,
        strategy,
        calibration="fixed",
        calibration_size=calibration_rows,
        n_folds=1,
        max_iter=iterations,
        n_iter_no_change=None,
        unlabeled_weight=1,
        n_neighbors=0,
        keep_confidence=False,
        keep_stages=True,
        propensity=[(TRAINING_ROWS + calibration_rows) / len(y)] * 2,
        random_state=seed,
    )
    return model.fit(X, y)
