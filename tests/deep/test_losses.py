from math import log

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fewlabels import InputError
from fewlabels.core import credal, risk
from fewlabels.core.arrays import softmax
from fewlabels.torch import (
    class_thresholds,
    credal_loss,
    debiased_risk,
    observed_data_loss,
    project,
    pseudo_label_loss,
)

LABELS = torch.tensor([0, 1, 2, 1, -1, -1, -1, -1, -1, -1])
PROPENSITY = torch.tensor([0.6, 0.2, 0.05], dtype=torch.float64)


def some_logits(scale=2.0, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return scale * torch.randn(10, 3, generator=generator, dtype=torch.float64)


def some_intervals(rng, n_rows, n_classes):
    """Bounds around a distribution. Some have no width, and some reach 0 or 1."""
    inside = rng.dirichlet(np.full(n_classes, 0.5), n_rows)[..., None]
    widths = rng.choice([0, 0.02, 0.2, 1], (n_rows, n_classes, 2))
    widths[0] = 0
    return (inside + widths * [-1, 1]).clip(0, 1)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(2, 33), st.sampled_from([0, 1, 5, 50]))
def test_projection_equals_the_cores(seed, n_classes, scale):
    rng = np.random.default_rng(seed)
    proba = softmax(scale * rng.standard_normal((20, n_classes)))
    intervals = some_intervals(rng, 20, n_classes)
    expected = credal.project(proba, intervals)
    for dtype, tolerance in ((torch.float64, 1e-9), (torch.float32, 1e-5)):
        found = project(torch.tensor(proba, dtype=dtype), torch.tensor(intervals))
        np.testing.assert_allclose(found, expected, atol=tolerance)


def test_credal_loss_and_its_gradient_equal_the_cores():
    logits = some_logits().requires_grad_()
    intervals = some_intervals(np.random.default_rng(0), 10, 3)
    proba = softmax(logits.detach().numpy())
    losses = credal_loss(logits, torch.tensor(intervals))
    losses.sum().backward()
    np.testing.assert_allclose(losses.detach(), credal.credal_loss(proba, intervals), atol=1e-9)
    np.testing.assert_allclose(logits.grad, proba - credal.project(proba, intervals), atol=1e-9)
    assert torch.autograd.gradcheck(lambda z: credal_loss(z, torch.tensor(intervals)), logits)


def test_each_row_meets_the_threshold_of_its_teachers_class():
    teacher = torch.tensor([[0.9, 0.1], [0.4, 0.6], [0.96, 0.04]]).log().requires_grad_()
    student = torch.tensor([[0.5, 0.5], [0.8, 0.2], [0.3, 0.7]]).log().requires_grad_()
    losses = pseudo_label_loss(student, teacher, class_thresholds(torch.tensor([0.4, 0.1])))
    assert losses.tolist() == pytest.approx([0, -log(0.2), -log(0.3)])
    losses.sum().backward()
    assert teacher.grad is None


def test_debiased_risk_equals_the_cores():
    logits, codes = some_logits(), LABELS.numpy()
    proba = softmax(logits.numpy())
    supervised, unsupervised = risk.risk_weights(codes, PROPENSITY.numpy(), 0.7)
    expected = supervised @ -np.log(proba[np.arange(10), codes])
    expected += unsupervised @ risk.unlabeled_loss("pseudo_labels", proba, 0.6).values
    losses = pseudo_label_loss(logits, threshold=0.6)
    found = debiased_risk(logits, LABELS, PROPENSITY, losses, unlabeled_weight=0.7)
    assert found.item() == pytest.approx(expected)


def test_equal_propensities_and_no_unlabelled_loss_give_the_plain_mean():
    logits = some_logits()
    found = debiased_risk(logits, LABELS, torch.full((3,), 0.1), labeled_share=0.1)
    assert found.item() == pytest.approx(torch.nn.functional.cross_entropy(logits[:4], LABELS[:4]))


def test_labeled_share_undoes_the_mix_of_the_batch():
    logits, oversampled = some_logits(), torch.tensor([0, 1, 2, 3, *range(10)])
    for loss in (
        lambda z, y, **share: debiased_risk(z, y, PROPENSITY, pseudo_label_loss(z, z, 0), **share),
        lambda z, y, **share: observed_data_loss(z, y, PROPENSITY, **share),
    ):
        found = loss(logits[oversampled], LABELS[oversampled], labeled_share=0.4)
        assert found.item() == pytest.approx(loss(logits, LABELS).item())
        assert loss(logits[4:], LABELS[4:], labeled_share=0.4).isfinite()


def test_an_unbounded_loss_cannot_drive_the_risk_down():
    def value(on_labeled, on_unlabeled):
        losses = torch.where(LABELS >= 0, on_labeled, on_unlabeled)
        return debiased_risk(some_logits(), LABELS, PROPENSITY, losses).item()

    assert value(1e9, 0.0) == pytest.approx(value(log(3), 0.0))
    assert value(1.0, 0.0) < value(0.0, 0.0)
    assert value(0.0, 100.0) == pytest.approx(value(0.0, 0.0) + 60)


def test_observed_data_loss_is_the_posters_formula():
    logits = some_logits()
    likelihoods = [
        p[y] * PROPENSITY[y] if y >= 0 else (p * (1 - PROPENSITY)).sum()
        for p, y in zip(logits.softmax(dim=1), LABELS, strict=True)
    ]
    expected = -torch.stack(likelihoods).log().mean()
    assert observed_data_loss(logits, LABELS, PROPENSITY).item() == pytest.approx(expected.item())


def every_loss(logits):
    labels = LABELS.to(logits.device)
    intervals = torch.tensor(some_intervals(np.random.default_rng(0), 10, 3))
    propensity = torch.tensor([1.0, 0.2, 1e-4])
    unlabeled = credal_loss(logits, intervals)
    return [
        unlabeled.mean(),
        pseudo_label_loss(logits, threshold=class_thresholds(propensity)).mean(),
        debiased_risk(logits, labels, propensity, unlabeled, labeled_share=0.1),
        observed_data_loss(logits, labels, propensity, labeled_share=0.1),
    ]


@pytest.mark.parametrize("scale", [1, 300])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_logits_lose_nothing_more(device, dtype, scale):
    logits = some_logits(scale).to(device, dtype).requires_grad_()
    with torch.autocast(device.type, dtype):
        found = every_loss(logits)
    for value, exact in zip(found, every_loss(logits.detach().cpu().double()), strict=True):
        assert value.item() == pytest.approx(exact.item(), rel=1e-4, abs=1e-5)
        assert torch.autograd.grad(value, logits, retain_graph=True)[0].isfinite().all()


def test_no_loss_reads_back_from_the_device():
    """The meta device holds no values, so reading one is an error."""
    assert {loss.device.type for loss in every_loss(some_logits().to("meta"))} == {"meta"}


def test_a_ruled_out_class_leaves_the_credal_loss_finite():
    logits = torch.tensor([[0.0, 0.0, -torch.inf]])
    assert credal_loss(logits, torch.tensor([[[0.0, 1], [0, 1], [0, 0]]])).abs() < 1e-6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda z: credal_loss(z, torch.zeros(10, 3)), "intervals must have shape"),
        (lambda z: pseudo_label_loss(z[0]), "logits must have shape"),
        (lambda z: pseudo_label_loss(z, threshold=torch.ones(4)), "each of the 3 classes"),
        (lambda z: debiased_risk(z, LABELS.float(), PROPENSITY), "integers"),
        (lambda z: debiased_risk(z, LABELS, PROPENSITY[:2]), "each of the 3 classes"),
        (lambda z: debiased_risk(z, LABELS, PROPENSITY, z.mean()), "each of the 10 rows"),
        (lambda z: observed_data_loss(z, LABELS, PROPENSITY, labeled_share=40), "labeled_share"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call(some_logits())
