"""Three tables where medical practice chose the labels, through the `fewlabels` command."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

COMMAND = Path(sys.executable).with_name("fewlabels")


def read_tables(folder: Path):
    """Each table's name, its rows with the unverified targets blank, and the truth if known."""

    def read(name: str) -> pd.DataFrame:
        return pd.read_csv(folder / f"{name}.csv.gz", dtype=str)

    def blanked(table: pd.DataFrame, verified: pd.Series):
        return table.assign(target=table.target.where(verified)), table.target

    yield "cad_spect", read("cad_spect"), None
    gastro = read("gastro_lesions")
    yield "gastro_lesions", *blanked(gastro, gastro.pop("labelled") == "1")
    skin = read("ham10000_metadata").drop(columns=["split", "index", "image_id", "lesion_id"])
    yield "ham10000_metadata", *blanked(skin, skin.pop("dx_type") == "histo")


def fit(table: pd.DataFrame, *options: str) -> tuple[dict, pd.DataFrame]:
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "data.csv"), Path(folder, "result")
        table.to_csv(data, index=False)
        command = [COMMAND, "fit", data, "--target", "target", "--out", out, *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        summary = json.loads((out / "summary.json").read_text(encoding="utf-8"))
        return summary, pd.read_csv(out / "predictions.csv", dtype=str)


def show(summary: dict, predictions: pd.DataFrame, truth: pd.Series | None) -> None:
    mechanism, classes = summary["mechanism"], [str(name) for name in summary["classes"]]
    print(*(f"{key}={mechanism.get(key)}" for key in ("kind", "p_value", "drivers", "identified")))
    shares = pd.DataFrame(mechanism["class_shares_interval"], classes, ["lower", "upper"])
    shares.insert(0, "estimate", mechanism["class_shares"])
    shares.insert(0, "among labels", predictions.target.value_counts(normalize=True))
    if truth is not None:
        shares["truth"] = truth.value_counts(normalize=True)
    print(shares.round(3).to_string())
    if truth is not None:
        hidden = predictions.target.isna()
        proba = predictions.loc[hidden, [f"p_{name}" for name in classes]].to_numpy(float)
        given = proba[np.arange(len(proba)), pd.Index(classes).get_indexer(truth[hidden])]
        accuracy = np.mean(predictions.prediction[hidden] == truth[hidden])
        loss = -np.log(given.clip(1e-4)).mean()
        print(f"On the {hidden.sum():,} blanked rows: accuracy {accuracy:.3f}, log loss {loss:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    for name, table, truth in read_tables(parser.parse_args().data / "mnar"):
        runs = {"default": [], "debiased": ["--method", "debiased"]}
        if truth is not None:
            shares = truth.value_counts(normalize=True).items()
            listed = ",".join(f"{label}={share:.4f}" for label, share in shares)
            runs["true shares given"] = ["--class-shares", listed]
        for run, options in runs.items():
            print(f"\n{name}, {run}: {table.target.count():,} labels in {len(table):,} rows")
            show(*fit(table, *options), truth)


if __name__ == "__main__":
    main()
