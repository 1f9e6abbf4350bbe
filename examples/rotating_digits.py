"""Gradual domain adaptation: labelled digits stand upright, and unlabelled ones lean ever further.

python examples/rotating_digits.py [FIGURE.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import rotate, zoom
from sklearn.datasets import load_digits

from fewlabels import SelfLearningClassifier

ANGLES = np.arange(0, 61, 10)
N_LABELED, N_TEST, BATCH_ROWS = 300, 400, 500


def lean(images, angle):
    """Rotated images, as rows of pixels."""
    return rotate(images, angle, axes=(1, 2), reshape=False, order=1).reshape(len(images), -1)


def compare(seed=0):
    """For each way to train, the accuracy at each angle on images that no fit saw."""
    rng = np.random.default_rng(seed)
    digits = load_digits()
    images = zoom(digits.images, (1, 1.5, 1.5), order=1)
    source, test, spare = np.split(rng.permutation(len(images)), [N_LABELED, N_LABELED + N_TEST])

    parts = [lean(images[source], 0)]
    parts += [lean(images[rng.choice(spare, BATCH_ROWS, replace=False)], a) for a in ANGLES[1:]]
    X = np.concatenate(parts)
    angle_of_row = np.repeat(ANGLES, [len(part) for part in parts])
    y = np.full(len(X), np.nan)
    y[:N_LABELED] = digits.target[source]

    models = {
        "source alone": SelfLearningClassifier(random_state=seed).fit(parts[0], y[:N_LABELED]),
        "all batches at once": SelfLearningClassifier(random_state=seed).fit(X, y),
        "batches in order": SelfLearningClassifier(random_state=seed).fit(X, y, angle_of_row),
    }
    return {
        name: [model.score(lean(images[test], angle), digits.target[test]) for angle in ANGLES]
        for name, model in models.items()
    }


def draw(accuracies):
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, curve in accuracies.items():
        axes.plot(ANGLES, curve, marker="o", label=name)
    axes.set(xlabel="Rotation of the test digits, in degrees", ylabel="Accuracy", ylim=(0, 1))
    axes.set_title("Only upright digits have labels")
    axes.legend(loc="lower left")
    axes.grid(alpha=0.3)
    return figure


if __name__ == "__main__":
    accuracies = compare()
    print(f"{'Degrees':20}", *(f"{angle:5d}" for angle in ANGLES))
    for name, curve in accuracies.items():
        print(f"{name:20}", *(f"{accuracy:5.3f}" for accuracy in curve))
    if len(sys.argv) > 1:
        draw(accuracies).savefig(sys.argv[1])
