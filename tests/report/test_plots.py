import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from fewlabels import InputError
from fewlabels.core.mechanism import mechanism_from_shares
from fewlabels.report import plots
from fewlabels.report.class_names import tick_labels


@pytest.fixture
def ax():
    return Figure().add_subplot()


def drawn(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def test_class_shares(two_classes, ax):
    model = two_classes[0]
    mechanism = model.mechanism_
    assert plots.plot_class_shares(mechanism, model.classes_, ax=ax) is ax
    assert [label.get_text() for label in ax.get_yticklabels()] == ["ill", "well"]
    np.testing.assert_array_equal(drawn(ax)["Labels"][:, 0], mechanism.labeled_shares)
    np.testing.assert_array_equal(drawn(ax)["Population"][:, 0], mechanism.class_shares)
    bars = np.array(ax.collections[-1].get_segments())[..., 0]
    np.testing.assert_array_equal(bars, mechanism.class_shares_interval)


def test_propensity(two_classes, ax):
    model, summary = two_classes
    lines = drawn(plots.plot_propensity(model.mechanism_, ax=ax))
    np.testing.assert_array_equal(lines["Estimate"][:, 0], model.mechanism_.propensity)
    assert lines["If random"][0, 0] == summary.n_labeled / 1500


def test_class_performance(two_classes, ax):
    evaluation = two_classes[0].evaluation_
    lines = drawn(plots.plot_class_performance(evaluation, ax=ax))
    assert lines["Recall"][:, 0].tolist() == [each.value for each in evaluation.recall]
    assert lines["Precision"][:, 0].tolist() == [each.value for each in evaluation.precision]


def test_reliability(two_classes, ax):
    evaluation = two_classes[0].evaluation_
    curve, points = evaluation.reliability, drawn(plots.plot_reliability(evaluation, ax=ax))
    np.testing.assert_array_equal(points["Observed"].T, [curve.predicted, curve.observed])


def test_interval_widths_on_new_axes():
    ax = plots.plot_interval_widths([[0.1, 0.12], [0.5, 0.53], [0.2, 0.72], [0, 1]])
    pyplot.close(ax.figure)
    heights = {k: bar.get_height() for k, bar in enumerate(ax.patches) if bar.get_height()}
    assert heights == {0: 0.5, 10: 0.25, 19: 0.25}


def test_very_many_classes_show_the_commonest(ax):
    counts = np.arange(1, 201)
    plots.plot_class_shares(mechanism_from_shares(counts, 10**5, counts / counts.sum()), ax=ax)
    assert [int(label.get_text()) for label in ax.get_yticklabels()] == list(range(170, 200))
    assert ax.get_ylabel() == "The 30 commonest of 200 classes"


def test_long_names_stay_short_and_distinct(many_classes):
    labels = tick_labels(many_classes[0].classes_)
    assert len(set(labels)) == 26
    assert max(len(line) for label in labels for line in label.split("\n")) <= 21
    assert sum("stage 1" in label or "stage 2" in label for label in labels) == 2


def test_bad_input(two_classes, ax):
    with pytest.raises(InputError, match="3 names for 2 classes"):
        plots.plot_class_shares(two_classes[0].mechanism_, "abc", ax=ax)
    with pytest.raises(InputError, match="shape"):
        plots.plot_interval_widths([0.1, 0.2, 0.3], ax=ax)
