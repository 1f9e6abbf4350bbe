import numpy as np
import pytest
import torch

from fewlabels import InputError
from fewlabels.core.poster import poster_mechanism
from fewlabels.torch import LikelihoodTracker, MomentTracker, observed_data_loss

COUNTS, SHARES, N_ROWS = np.array([100, 100, 100]), np.array([0.7, 0.2, 0.1]), 3000


@pytest.fixture(scope="module")
def rows():
    """Exact logits for the labelled rows' even mix, and labels."""
    rng = np.random.default_rng(0)
    codes = np.append(np.repeat(np.arange(3), COUNTS), np.full(N_ROWS - 300, -1))
    hidden = np.repeat(np.arange(3), np.round(SHARES * N_ROWS).astype(int) - COUNTS)
    points = rng.standard_normal((N_ROWS, 3)) + 2 * np.eye(3)[np.append(codes[:300], hidden)]
    return torch.tensor(2 * points, dtype=torch.float32), torch.tensor(codes)


@pytest.mark.parametrize(
    ("kind", "name"), [(MomentTracker, "moments"), (LikelihoodTracker, "likelihood")]
)
def test_the_fixed_point_is_the_cores_estimate(rows, device, kind, name):
    scores, codes = rows[0].double().softmax(dim=1).numpy(), rows[1].numpy()
    logits, labels = (part.to(device) for part in rows)
    tracker = kind(COUNTS, N_ROWS, momentum=0).to(device)
    for _ in range(60):
        propensity = tracker(logits + tracker.class_shares.log(), labels)
    expected = poster_mechanism(scores, codes, name, np.random.default_rng(0))
    np.testing.assert_allclose(propensity.cpu(), expected.propensity, rtol=1e-3)
    np.testing.assert_allclose(tracker.class_shares.cpu(), SHARES, atol=0.02)


def test_the_likelihood_is_flat_at_the_tracked_propensity(rows):
    logits, labels = rows[0] + torch.tensor(SHARES).float().log(), rows[1]
    tracker = LikelihoodTracker(COUNTS, N_ROWS, momentum=0)
    for _ in range(30):
        propensity = tracker(logits, labels).requires_grad_()
    observed_data_loss(logits, labels, propensity).backward()
    assert propensity.grad.abs().max() < 1e-4


@pytest.mark.parametrize("kind", [MomentTracker, LikelihoodTracker])
def test_oversampling_the_labelled_rows_changes_nothing(rows, kind):
    again = torch.cat([torch.arange(N_ROWS), torch.arange(300).repeat(9)])
    oversampled = kind(COUNTS, N_ROWS, 0.5)(*(part[again] for part in rows))
    torch.testing.assert_close(oversampled, kind(COUNTS, N_ROWS, 0.5)(*rows))


def test_only_meg_has_a_gradient(rows):
    logits = rows[0].clone().requires_grad_()
    assert not MomentTracker(COUNTS, N_ROWS)(logits, rows[1]).requires_grad
    found = MomentTracker(COUNTS, N_ROWS, gradient=True)(logits, rows[1])
    literal = torch.tensor(COUNTS / N_ROWS).float() / logits.softmax(dim=1).mean(dim=0)
    torch.testing.assert_close(found, literal)
    torch.testing.assert_close(*(torch.autograd.grad(v[0], logits) for v in (found, literal)))


@pytest.mark.parametrize("kind", [MomentTracker, LikelihoodTracker])
def test_eval_mode_and_empty_or_broken_batches_leave_the_estimate(rows, kind):
    logits, labels = rows
    tracker = kind(COUNTS, N_ROWS, momentum=0)
    before = tracker(logits, labels)
    torch.testing.assert_close(tracker(logits[:0], labels[:0]), before)
    torch.testing.assert_close(tracker(logits * torch.nan, labels), before)
    torch.testing.assert_close(tracker.eval()(-logits, labels), before)


def test_a_class_that_is_never_predicted_has_propensity_one():
    tracker = MomentTracker([5, 5], 100, momentum=0)
    assert tracker(torch.tensor([[0.0, -200]] * 2), torch.tensor([0, -1]))[1] == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rows: MomentTracker([5, 0], 100), "one label or more"),
        (lambda rows: MomentTracker([5, 5], 9), "all rows"),
        (lambda rows: MomentTracker([5, 5], 100, momentum=1), "momentum"),
        (lambda rows: MomentTracker([5, 5], 100)(*rows), "counts for 2 classes"),
        (lambda rows: MomentTracker(COUNTS, N_ROWS).bfloat16()(*rows), "float32"),
    ],
)
def test_bad_input(rows, call, message):
    with pytest.raises(InputError, match=message):
        call(rows)
