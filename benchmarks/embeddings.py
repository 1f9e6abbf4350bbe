"""Pretrained embeddings: accuracy on AG News with 100 labels, and the speed of embedding photos.

Usage: python benchmarks/embeddings.py text --data DIR [--seeds 5]
       OMP_NUM_THREADS=1 python benchmarks/embeddings.py speed
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from cases import error_and_log_loss
from PIL import Image
from sklearn.datasets import load_sample_image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from fewlabels import FewLabelsClassifier
from fewlabels.estimators.embedding import embed, find_model
from fewlabels.tables.columns.kinds import ColumnKind
from fewlabels.tables.columns.pretrained import IMAGE_MODEL

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
N_LABELS = 100
FIRST_SEED = 100
"""The same draws as text.py. Settings were chosen on draws with lower seeds."""

N_PHOTOS = 24
PHOTO_SIZE = (4000, 3000)


def text(data_dir, n_seeds):
    table = pd.read_csv(data_dir / "text/ag_news_test.csv.gz", keep_default_na=False)
    X, truth = table[["text"]], np.unique(table.target, return_inverse=True)[1]
    texts = [" ".join(text.split()) for text in table.text]
    vectors, _ = embed(find_model(ColumnKind.TEXT, TEXT_MODEL, None), texts)
    grid = {"C": np.logspace(-2, 2, 5)}
    peer = GridSearchCV(LogisticRegression(max_iter=1000), grid, scoring="neg_log_loss")
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + n_seeds):
        labeled = np.random.default_rng(seed).permutation(len(table)) < N_LABELS
        y = np.where(labeled, truth, np.nan)
        results = {
            name: FewLabelsClassifier(text_model=model, random_state=0)
            .fit(X, y)
            .label_distributions_
            for name, model in {"built-in text features": None, "embeddings": TEXT_MODEL}.items()
        }
        peer.fit(vectors[labeled], truth[labeled])
        results["embeddings, tuned logistic regression"] = peer.predict_proba(vectors)
        for method, proba in results.items():
            rows.append({"method": method} | error_and_log_loss(proba[~labeled], truth[~labeled]))
    summary = pd.DataFrame(rows).groupby("method", sort=False).agg(["mean", "min", "max"])
    print(summary.round(3).to_string())


def plain_loop(paths, processor, network):
    """The usual way with transformers, which gives only the last layer's summary."""
    for start in range(0, len(paths), 8):
        images = [Image.open(path).convert("RGB") for path in paths[start : start + 8]]
        with torch.inference_mode():
            network(**processor(images=images, return_tensors="pt"))


def per_second(work, paths):
    work(paths[:1])  # Loads the model.
    start = time.process_time()
    work(paths[1:])
    return round((len(paths) - 1) / (time.process_time() - start), 1)


def speed(folder):
    os.environ["FEWLABELS_CACHE"] = str(folder)
    photo = Image.fromarray(load_sample_image("china.jpg"))
    processor = transformers.BitImageProcessorPil.from_pretrained(IMAGE_MODEL)
    network = transformers.AutoModel.from_pretrained(IMAGE_MODEL)
    results = {}
    for size in (PHOTO_SIZE, (400, 300)):
        paths = [folder / f"{size[0]}-{number}.jpg" for number in range(N_PHOTOS + 1)]
        for number, path in enumerate(paths):
            photo.rotate(number).resize(size).save(path, quality=90)
        rates = {
            "transformers, 224": per_second(lambda p: plain_loop(p, processor, network), paths)
        }
        for name, side in {"224": 224, "112": 112, "56": 56, "cached": 224}.items():
            model = find_model(ColumnKind.IMAGE, IMAGE_MODEL, side)
            rates[name] = per_second(lambda p, model=model: embed(model, p), paths)
        results["JPEG {} x {}".format(*size)] = rates
    print("Images per CPU second")
    print(pd.DataFrame(results).T)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["text", "speed"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.part == "speed":
        with tempfile.TemporaryDirectory() as folder:
            speed(Path(folder))
    elif arguments.data is None:
        parser.error("text needs --data")
    else:
        text(arguments.data, arguments.seeds)


if __name__ == "__main__":
    main()
