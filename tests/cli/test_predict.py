import numpy as np
import pandas as pd
import pytest

import fewlabels


@pytest.fixture
def predict(run, fitted, tmp_path):
    def predict(table, *options):
        table.to_csv(tmp_path / "new.csv", index=False)
        model, out = fitted[0] / "model.fewlabels", tmp_path / "out.parquet"
        printed = run("predict", model, tmp_path / "new.csv", "--out", out, *options).stdout
        return pd.read_parquet(out), printed

    return predict


def test_predict_writes_what_the_saved_model_says(predict, fitted, people):
    table, _ = predict(people)
    model, X = fewlabels.load(fitted[0] / "model.fewlabels"), people.iloc[:, :-1]
    assert table.iloc[:, :6].equals(people)
    np.testing.assert_allclose(table["p_no"], model.predict_proba(X)[:, 1], atol=1e-8)
    ends = table[["lower_no", "upper_no"]]
    np.testing.assert_allclose(ends, model.predict_interval(X)[:, 1], atol=1e-8)


def test_reordered_respelled_and_extra_columns_are_matched_by_name(predict, people):
    other = people[["town", "visits", "height"]].rename(columns=str.title).assign(extra="1")
    assert predict(other)[0]["p_yes"].equals(predict(people)[0]["p_yes"])


def test_types_are_fixed_at_fit(predict, people):
    """An empty category column, and a late decimal and a word among whole numbers."""
    other = people.assign(town="")
    other.loc[[238, 239], "visits"] = ["many", "6.5"]
    table, printed = predict(other)
    assert (table["prediction"][160:] == "yes").mean() > 0.8
    assert "many" in printed
    assert "6.5" not in printed


def test_class_shares_shift_the_probabilities(predict, people):
    balanced = predict(people, "--class-shares", "balanced")[0]["p_yes"]
    rare = predict(people, "--class-shares", "yes=0.02", "--class-shares", "no=0.49")[0]["p_yes"]
    assert rare.mean() < balanced.mean() - 0.03
