"""Trees as flat arrays, and a forest of randomised ones grown until each leaf holds one class."""

from dataclasses import dataclass

import numpy as np

from fewlabels.core.arrays import FloatArray, IntArray, require
from fewlabels.core.committee.forest_kernels import count_votes, grow_tree
from fewlabels.core.committee.geometry import tempered_log

N_TREES = 100


@dataclass(frozen=True)
class Trees:
    """The nodes of many trees. A row goes to `child`, or to the node after it if its `feature`
    is above `threshold`. A leaf is its own child, and adds `value` to the class `vote`.
    """

    n_features: int
    n_classes: int
    roots: IntArray
    feature: IntArray
    threshold: FloatArray
    child: IntArray
    vote: IntArray
    value: FloatArray

    def __post_init__(self) -> None:
        nodes = np.arange(self.child.size)
        parts = (self.feature, self.threshold, self.child, self.vote, self.value)
        require(all(part.shape == nodes.shape for part in parts) and self.roots.ndim == 1, "trees")
        for indices, end in (
            (self.roots, len(nodes)),
            (self.feature, self.n_features),
            (self.child, len(nodes)),
            (self.vote, self.n_classes),
        ):
            require(indices.dtype == np.uint32 and (indices < end).all(), "trees")
        # Children come after their parent, so that every walk ends.
        is_split = (nodes < self.child) & (self.child < len(nodes) - 1)
        require((is_split | (self.child == nodes)).all(), "trees")

    def logits(self, features: FloatArray) -> FloatArray:
        """(n, K) sums of the leaves that each row reaches."""
        require(features.shape[1] == self.n_features, "number of features")
        sums = np.zeros((len(features), self.n_classes), np.float32)
        nodes = (self.feature, self.threshold, self.child, self.vote, self.value)
        count_votes(np.ascontiguousarray(features, np.float32), self.roots, *nodes, sums)
        return sums


@dataclass(frozen=True)
class Forest:
    """Trees whose leaves sum to each class's share of the votes."""

    trees: Trees

    @property
    def n_features(self) -> int:
        return self.trees.n_features

    @property
    def n_classes(self) -> int:
        return self.trees.n_classes

    def logits(self, features: FloatArray) -> FloatArray:
        return tempered_log(self.trees.logits(features))


def fit_forest(
    features: FloatArray, codes: IntArray, n_classes: int, rng: np.random.Generator
) -> tuple[Forest, FloatArray]:
    """The forest, and each feature's importance (mean 1)."""
    n_rows, n_features = features.shape
    columns = np.ascontiguousarray(features.T, np.float32)
    capacity = 2 * n_rows * N_TREES
    feature, child, vote = (np.empty(capacity, np.uint32) for _ in range(3))
    nodes = (feature, np.empty(capacity, np.float32), child, vote)
    gains = np.full(n_features, 1e-9)
    state = rng.integers(2**63, size=1, dtype=np.uint64)
    rows, n_tries = np.arange(n_rows), int(1.5 * n_features**0.5) + 1
    roots, free = np.zeros(N_TREES, np.uint32), 0
    for tree in range(N_TREES):
        roots[tree] = free
        free = grow_tree(columns, codes, rows, n_classes, n_tries, state, free, *nodes, gains)
    value = np.full(free, 1 / N_TREES, np.float32)
    feature, threshold, child, vote = (part[:free].copy() for part in nodes)
    trees = Trees(n_features, n_classes, roots, feature, threshold, child, vote, value)
    return Forest(trees), gains / gains.mean()
