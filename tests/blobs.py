"""A small problem for the PyTorch trainer. Run as a script, it is one process of a test."""

import json
import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch

from fewlabels.torch import CredalSelfLearning, FixMatch, PseudoLabels, Schedule, SimPro, train

SHARES = np.array([0.7, 0.2, 0.1])


def blobs(n_rows=2000, seed=0):
    """Three overlapping classes of unequal size: points, 60 labels of each, and the truth."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(3), np.round(SHARES * n_rows).astype(int)))
    y = np.full(n_rows, -1)
    for k in range(3):
        y[np.flatnonzero(truth == k)[:60]] = k
    points = rng.standard_normal((n_rows, 3)) + 2.2 * np.eye(3)[truth]
    return torch.tensor(points, dtype=torch.float32), y, truth


class Noise:
    def weak(self, batch):
        return batch

    def strong(self, batch):
        return batch + 0.3 * torch.randn_like(batch)


def fit(method, schedule, model=None, data=None, y=None, **options):
    points, labels, _ = blobs()
    if model is None:
        torch.manual_seed(0)
        model = torch.nn.Linear(3, 3)
    options = {
        "optimizer": partial(torch.optim.SGD, lr=0.1, momentum=0.9),
        "augmentation": Noise(),
        "bfloat16": False,
    } | options
    data, y = points if data is None else data, labels if y is None else y
    return train(model, data, y, method, schedule, **options)


def estimates(folder):
    """Each method's propensities and weights, from runs with no randomness but the batches."""
    methods = {
        "ME": FixMatch("moments", momentum=0.9),
        "MEg": PseudoLabels("moments_gradient", momentum=0.9),
        "MLE": PseudoLabels("likelihood", momentum=0.9),
        "SimPro": SimPro(momentum=0.9),
        "credal": CredalSelfLearning(),
    }
    found = {}
    for name, method in methods.items():
        schedule = Schedule(steps=30, check_every=10)
        trained = fit(method, schedule, augmentation=None, checkpoint=folder / name)
        found[name] = [*trained.propensity, *trained.model.weight.flatten().tolist()]
    return found


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), int(os.environ["RANK"])
    store = torch.distributed.TCPStore("127.0.0.1", int(os.environ["MASTER_PORT"]))
    torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
    result = {"estimates": estimates(folder), "processes": torch.distributed.get_world_size()}
    # With noise and batch normalisation, the processes must still end with one network.
    torch.manual_seed(rank)
    network = torch.nn.Sequential(torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 3))
    trained = fit(FixMatch("moments"), Schedule(steps=6, check_every=3), network)
    result["normalized"] = trained.predict_proba(torch.eye(3)).tolist()
    (folder / f"{rank}.json").write_text(json.dumps(result))
    torch.distributed.destroy_process_group()
