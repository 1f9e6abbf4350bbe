"""Write small saved models, with what they predict, for later versions to load.

    python tests/storage/make_fixtures.py

Files that exist are kept: a released fixture never changes. To cover a new class, add a case.
"""

import hashlib
import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import sparse

import fewlabels
from fewlabels.storage.archive import FORMAT
from fewlabels.tables.columns.pretrained import Pretrained

FIXTURES = Path(__file__).with_name("fixtures")
N_EXAMPLES = 8


def hide(y, n_labels):
    return np.where(np.arange(len(y)) < n_labels, y.astype(object), None)


def numbers(n_rows, n_classes, n_columns=3):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_columns)) + 2 * np.eye(n_columns)[y]
    return X.round(2), y


def mixed_table():
    """Every kind of column, as text, the way that a file gives it."""
    rng = np.random.default_rng(0)
    X, y = numbers(240, 3)
    words = ["ache", "back", "calm", "dull", "ear", "fever", "gout", "hip", "itch", "knee", "lung"]
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, len(y)), "D")
    table = {
        "id": [f"P{row:05}" for row in range(len(y))],
        "dose": np.where(np.arange(len(y)) % 7, X[:, 0].astype(str), ""),
        "weight": np.char.replace(X[:, 1].astype(str), ".", ","),
        "smoker": np.where(X[:, 2] > 1, "yes", "no"),
        "town": rng.choice(["Oslo", "Tromsø", "Bodø"], len(y)),
        "ward": [f"ward {row % 70}" for row in range(len(y))],
        "seen": days.strftime("%d/%m/%Y"),
        "note": [" ".join([*rng.choice(words, 7), words[k]]) for k in y],
    }
    return pd.DataFrame(table), np.array(["mild", "none", "sévère"])[y]


def fit_mixed_table():
    X, y = mixed_table()
    model = fewlabels.FewLabelsClassifier(column_kinds={"ward": "category"}, random_state=0)
    return model.fit(X, hide(y, 30)), X


def fit_many_labels():
    X, y = numbers(560, 2, 2)
    X[y == 1, 1] += 2  # Classes far apart keep the trees small.
    return fewlabels.FewLabelsClassifier(random_state=0).fit(X, hide(y, 520)), X


def fit_sparse():
    X, y = numbers(90, 2, 1200)
    X = sparse.csr_array(np.where(X > 2.4, X, 0))
    network = fewlabels.CredalNetworkClassifier(4, steps=20)
    model = fewlabels.SelfLearningClassifier(network, n_folds=2, max_iter=1, random_state=0)
    return model.fit(X, hide(y, 30)), X


def fit_self_learning():
    X, y = numbers(120, 3)
    network = fewlabels.CredalNetworkClassifier(8, steps=50)
    model = fewlabels.SelfLearningClassifier(network, max_iter=2, random_state=0)
    return model.fit(X, np.where(np.arange(len(y)) < 30, y, -1)), X


def fit_debiased():
    X, y = numbers(120, 2)
    model = fewlabels.DebiasedClassifier(propensity={0: 0.2, 1: 0.3}, random_state=0)
    return model.fit(X, hide(y, 30)), X


def stand_in_embeddings():
    """Replaces the pretrained models with sums of hashed words, which need no PyTorch."""

    def find_model(kind, name, resolution):
        return Pretrained(name, "0" * 40, resolution)

    def embed(model, sources):
        def vector(text):
            words = [list(hashlib.sha256(word.encode()).digest()[:6]) for word in text.split()]
            return (np.array(words, np.float32) - 128).sum(axis=0)

        return np.array([vector(text) for text in sources]), {}

    return patch.multiple("fewlabels.estimators.embedding", find_model=find_model, embed=embed)


def fit_embedded():
    X, y = mixed_table()
    X = X[["dose", "note"]].assign(photo=[f"{label} {row}.png" for row, label in enumerate(y)])
    model = fewlabels.FewLabelsClassifier(
        column_kinds={"photo": "image"}, image_size=112, text_model="owner/text", random_state=0
    )
    with stand_in_embeddings():
        return model.fit(X, hide(y, 30)), X


CASES = {
    "mixed-table": fit_mixed_table,
    "many-labels": fit_many_labels,
    "sparse": fit_sparse,
    "self-learning": fit_self_learning,
    "debiased": fit_debiased,
    "embedded": fit_embedded,
}


def write_case(name, folder):
    """Write NAME.fewlabels and NAME.json. The rows are stored, since generators can change."""
    model, X = CASES[name]()
    X = X[:N_EXAMPLES]
    if isinstance(X, pd.DataFrame):
        rows = {"table": X.to_dict("list")}
    else:
        rows = {"sparse": X.toarray().tolist()} if sparse.issparse(X) else {"array": X.tolist()}
    expected = {
        "predict": model.predict(X).tolist(),
        "predict_proba": model.predict_proba(X).tolist(),
        "predict_interval": model.predict_interval(X).tolist(),
    }
    model.save(folder / f"{name}.fewlabels")
    (folder / f"{name}.json").write_text(json.dumps({"rows": rows, "expected": expected}) + "\n")


def read_case(path):
    """The rows for the model at `path`, and what each method gave for them."""
    case = json.loads(path.with_suffix(".json").read_text())
    ((form, rows),) = case["rows"].items()
    build = {"table": pd.DataFrame, "sparse": sparse.csr_array, "array": np.array}[form]
    return build(rows), case["expected"]


if __name__ == "__main__":
    folder = FIXTURES / f"format-{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in CASES:
        if not (folder / f"{name}.fewlabels").exists():
            with stand_in_embeddings():
                write_case(name, folder)
            print(f"Wrote {name}")
