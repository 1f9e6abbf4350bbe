"""A run in progress: how it takes a step, checks itself, and is saved."""

from copy import deepcopy
from math import isfinite, nan
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast, gather_object
from torch import Tensor, nn

from fewlabels.core.arrays import FloatArray, IntArray, softmax
from fewlabels.core.shift import shift
from fewlabels.errors import InputError
from fewlabels.torch.augmentation import Views
from fewlabels.torch.methods.base import Method, Step
from fewlabels.torch.trackers import pooled
from fewlabels.torch.training.inputs import Inputs
from fewlabels.torch.training.judging import Judge, review_scores, rows_to_score
from fewlabels.torch.training.results import Check
from fewlabels.torch.training.rows import Rows
from fewlabels.torch.training.running import predict, predict_rows, run
from fewlabels.torch.training.schedule import Schedule


class Run:
    """The network, its average, the method and the optimiser, all on the accelerator's device.

    `best` is the chosen check so far: its step, weights, shares and held-out probabilities.
    """

    def __init__(
        self,
        accelerator: Accelerator,
        model: nn.Module,
        optimizer: torch.optim.Optimizer,
        method: Method,
        rows: Rows,
        schedule: Schedule,
        augmentation: Views | None,
        bfloat16: bool,
    ) -> None:
        self.accelerator, self.model, self.method = accelerator, model, method
        self.rows, self.schedule, self.bfloat16 = rows, schedule, bfloat16
        self.average = deepcopy(model).requires_grad_(False)
        self.done = 0
        self.history: list[Check] = []
        self.best: dict[str, Any] = {}
        self._rates = [group["lr"] for group in optimizer.param_groups]
        self._wrapped, self._optimizer = accelerator.prepare(model, optimizer)
        self._weak = augmentation.weak if augmentation else _unchanged
        self._strong = augmentation.strong if augmentation else _unchanged
        self._losses: list[float] = []

    def own_rows(self, step: int) -> tuple[IntArray, IntArray]:
        """This process's share of `Rows.draw`."""
        own = slice(self.accelerator.process_index, None, self.accelerator.num_processes)
        labeled, positions = self.rows.draw(step)
        return labeled[own], positions[own] if self.method.uses_unlabeled else positions[:0]

    def step(self, batch: Tensor) -> bool:
        """Train on the inputs of `own_rows`. False, and no update, if the loss is not finite."""
        labeled, positions = self.own_rows(self.done)
        loss = self.method(
            Step(
                labeled=batch[: len(labeled)],
                labels=torch.as_tensor(self.rows.codes[labeled]).to(batch.device, torch.long),
                unlabeled=batch[len(labeled) :],
                positions=torch.as_tensor(positions).to(batch.device),
                progress=self.done / self.schedule.steps,
                weak=self._weak,
                strong=self._strong,
                forward=self._forward,
                predict=lambda rows: self._checked(predict(self.model, rows, self.bfloat16)),
            )
        )
        self.accelerator.backward(loss)
        # Pooled, so that all processes stop together.
        value = float(pooled(loss.detach())) / self.accelerator.num_processes
        if isfinite(value):
            for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
                group["lr"] = rate * self.schedule.rate(self.done)
            self._optimizer.step()
            self._update_average()
            self._losses.append(value)
            self.done += 1
        self._optimizer.zero_grad()
        return isfinite(value)

    def _forward(self, *batches: Tensor) -> tuple[Tensor, ...]:
        logits = self._checked(run(self._wrapped, torch.cat(batches), self.bfloat16))
        return logits.split_with_sizes([len(batch) for batch in batches])

    def _checked(self, logits: Tensor) -> Tensor:
        if logits.shape[1:] != self.rows.counts.shape:
            raise InputError(
                f"The labels have {len(self.rows.counts)} classes, so the network must give that "
                f"many logits for each row, but it gives shape {tuple(logits.shape[1:])}."
            )
        return logits

    @torch.no_grad()
    def _update_average(self) -> None:
        averages, weights = (_tensors(model, floats=True) for model in (self.average, self.model))
        torch._foreach_lerp_(averages, weights, 1 - self.schedule.decay(self.done))

    def check(self, inputs: Inputs) -> bool:
        """Judge the averaged weights. False, and nothing is kept, if they are not finite."""
        counters = (_tensors(model, floats=False) for model in (self.average, self.model))
        for average, current in zip(*counters, strict=True):
            average.copy_(current)
        # Batch normalisation's statistics differ between processes; a checkpoint holds one set.
        broadcast([*self.model.buffers(), *self.average.buffers()])
        if not all(weights.isfinite().all() for weights in self.average.parameters()):
            return False
        log_loss = accuracy = nan
        proba: FloatArray = np.empty(0)
        better = True
        if len(self.rows.held_out):
            logits = self._score(inputs)
            if not np.isfinite(logits.max(axis=1)).all():
                return False
            labeled_shares = self.rows.counts / self.rows.counts.sum()
            scores = shift(softmax(logits), labeled_shares / as_shares(self.method.output_shares))
            review = review_scores(scores, self.rows, self.schedule.seed)
            if self.method.reviews:
                self.method.review(review)
            weights = as_shares(self.method.class_shares) / labeled_shares
            proba = shift(review.held_out_scores, weights)
            judge = Judge.under(review.mechanism, review.held_out_codes)
            log_loss, accuracy = judge.log_loss(proba), judge.accuracy(proba)
            # The best so far is judged anew, since the estimate of the mechanism has moved.
            if self.best.get("step", 0) > self.method.warm_up * self.schedule.steps:
                better = log_loss <= judge.log_loss(self.best["proba"].numpy())
        if better:
            self.best = {
                "step": self.done,
                "weights": deepcopy(self.average.state_dict()),
                "class_shares": self.method.class_shares.clone(),
                "output_shares": self.method.output_shares.clone(),
                "proba": torch.from_numpy(proba),
            }
        self.history.append(Check(self.done, float(np.mean(self._losses)), log_loss, accuracy))
        self._losses.clear()
        return True

    def _score(self, inputs: Inputs) -> FloatArray:
        """The logits of `rows_to_score`, with the work shared between the processes."""
        rows = rows_to_score(self.rows, self.method.reviews, self.schedule.seed)
        own = np.array_split(rows, self.accelerator.num_processes)[self.accelerator.process_index]
        size = self.schedule.labeled_batch + self.schedule.unlabeled_batch
        parts = predict_rows(self.average, inputs, own, size, self.bfloat16)
        return np.concatenate(gather_object(parts))

    def state_dict(self) -> dict[str, Any]:
        """All that the next step depends on, straight after a check."""
        state = {name: part.state_dict() for name, part in self._parts().items()}
        history = [list(check) for check in self.history]
        return {**state, "done": self.done, "best": self.best, "history": history}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            if name in state:
                part.load_state_dict(state[name])
        self.done, self.best = state["done"], state["best"]
        self.history = [Check(*check) for check in state["history"]]

    def _parts(self) -> dict[str, Any]:
        scaler = self.accelerator.scaler
        parts = {"model": self.model, "average": self.average, "method": self.method}
        return {**parts, "optimizer": self._optimizer, **({"scaler": scaler} if scaler else {})}


def _tensors(model: nn.Module, floats: bool) -> list[Tensor]:
    everything = (*model.parameters(), *model.buffers())
    return [tensor for tensor in everything if tensor.is_floating_point() == floats]


def as_shares(shares: Tensor) -> FloatArray:
    return shares.cpu().numpy().astype(np.float64).clip(1e-30)


def _unchanged(batch: Tensor) -> Tensor:
    return batch
