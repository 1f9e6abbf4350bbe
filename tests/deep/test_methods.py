import numpy as np
import pytest
import torch
from blobs import SHARES, blobs, fit
from torch.nn.functional import cross_entropy

from fewlabels.torch import (
    CADR,
    CredalSelfLearning,
    DeFixMatch,
    FixMatch,
    LabeledOnly,
    PseudoLabels,
    Schedule,
    SimPro,
)
from fewlabels.torch.methods.base import Step

SCHEDULE = Schedule(steps=150, check_every=50, held_out=0.4)
LABELS = torch.tensor([0, 0, 0, 1, 1, 2])


class Literal:
    """A batch whose inputs are nearly its logits, and whose strong view is a fixed mix."""

    def __init__(self):
        generator = torch.Generator().manual_seed(1)
        self.weight = torch.eye(3, requires_grad=True)
        self.labeled, self.unlabeled = (3 * torch.randn(n, 3, generator=generator) for n in (6, 40))
        self.rows_with_gradient = 0

    def strong(self, batch):
        return 0.5 * batch + 0.1 * batch.flip(1)

    def forward(self, *batches):
        self.rows_with_gradient += sum(map(len, batches))
        return tuple(batch @ self.weight for batch in batches)

    def loss(self, method):
        method.start(np.array([30, 20, 10]), 600)
        positions, same = torch.arange(40), torch.clone
        step = Step(
            self.labeled,
            LABELS,
            self.unlabeled,
            positions,
            0,
            same,
            self.strong,
            self.forward,
            same,
        )
        return method(step)

    def unlabeled_losses(self, rows, threshold):
        confidence, classes = rows.softmax(dim=1).max(dim=1)
        losses = cross_entropy(self.strong(rows) @ self.weight, classes, reduction="none")
        return losses * (confidence > torch.as_tensor(threshold).expand(3)[classes])

    def assert_same(self, found, expected):
        torch.testing.assert_close(found, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(v, self.weight) for v in (found, expected))
        )


def test_skipping_unconfident_rows_leaves_fixmatchs_loss_and_gradient():
    batch = Literal()
    expected = cross_entropy(batch.labeled @ batch.weight, LABELS)
    expected = expected + 2 * batch.unlabeled_losses(batch.unlabeled, 0.95).mean()
    batch.assert_same(batch.loss(FixMatch(unlabeled_weight=2)), expected)
    assert 6 < batch.rows_with_gradient < 46


def test_defixmatch_takes_away_the_labelled_rows_own_loss():
    batch = Literal()
    views = (batch.labeled, batch.strong(batch.labeled))
    supervised = sum(cross_entropy(view @ batch.weight, LABELS) for view in views)
    on_unlabeled, on_labeled = (
        batch.unlabeled_losses(rows, 0.95).mean() for rows in (batch.unlabeled, batch.labeled)
    )
    assert on_labeled > 0
    batch.assert_same(batch.loss(DeFixMatch()), supervised + 0.9 * (on_unlabeled - on_labeled))


def test_cadr_is_its_formula():
    batch, start = Literal(), torch.tensor([3, 2, 1]) / 6
    labeled, unlabeled = batch.labeled @ batch.weight, batch.unlabeled @ batch.weight
    mean = 0.1 * labeled.softmax(dim=1).mean(dim=0) + 0.9 * unlabeled.softmax(dim=1).mean(dim=0)
    inverse, thresholds = 1 / (start + mean) * 2, 0.95 * (start / start.max()) ** 0.5
    confidence, predicted = labeled.softmax(dim=1).max(dim=1)
    true, guessed = ((inverse[c] / inverse[c].mean()).log() for c in (LABELS, predicted))
    expected = cross_entropy(labeled, LABELS) - true.mean()
    expected = expected + (guessed * (confidence > thresholds[predicted])).mean()
    expected = expected + batch.unlabeled_losses(batch.unlabeled, thresholds).mean()
    batch.assert_same(batch.loss(CADR(momentum=0.5)), expected)


@pytest.mark.parametrize("kind", [PseudoLabels, FixMatch])
@pytest.mark.parametrize("mechanism", [None, "random"])
def test_a_neutral_setting_equals_the_baseline(kind, mechanism):
    batch = Literal()
    batch.assert_same(batch.loss(kind(mechanism, unlabeled_weight=0)), batch.loss(LabeledOnly()))


def log_loss(trained, class_shares=None):
    points, _, truth = blobs(seed=1)
    return -np.log(trained.predict_proba(points, class_shares)[np.arange(2000), truth]).mean()


@pytest.fixture(scope="module")
def baseline():
    return fit(LabeledOnly(), SCHEDULE)


@pytest.mark.parametrize(
    "method",
    [
        *(
            kind(mechanism, momentum=0.9)
            for kind in (PseudoLabels, FixMatch)
            for mechanism in ("moments", "moments_gradient", "likelihood")
        ),
        SimPro(momentum=0.9),
        CredalSelfLearning(),
    ],
    ids=lambda method: f"{type(method).__name__}-{getattr(method, 'mechanism', '')}",
)
def test_estimating_the_mechanism_finds_the_shares_and_helps(baseline, method):
    trained = fit(method, SCHEDULE)
    np.testing.assert_allclose(trained.class_shares, SHARES, atol=0.1)
    assert log_loss(trained) < 0.9 * log_loss(baseline)


@pytest.mark.parametrize("method", [FixMatch(), DeFixMatch(), CredalSelfLearning(mechanism=False)])
def test_ignoring_the_mechanism_leaves_the_propensities_equal(method):
    trained = fit(method, Schedule(steps=4, check_every=2))
    np.testing.assert_allclose(trained.propensity, 180 / 2000, rtol=1e-6)


def test_known_shares_shift_any_methods_predictions(baseline):
    assert log_loss(baseline, SHARES) < 0.9 * log_loss(baseline)


def test_no_check_of_the_warm_up_is_chosen():
    worsening = lambda parameters: torch.optim.SGD(parameters, lr=0.1, maximize=True)  # noqa: E731
    schedule = Schedule(steps=8, check_every=2)
    assert fit(PseudoLabels("moments"), schedule, optimizer=worsening).step == 2
    assert (
        fit(PseudoLabels("moments_gradient", warm_up=0.5), schedule, optimizer=worsening).step == 6
    )
