import errno
import re
import shlex
import shutil
from pathlib import Path

import pytest

from fewlabels.cli.arguments import read_class_shares

FILES = {
    "no-labels.csv": "x,answer\n1,\n2,\n",
    "one-class.csv": "x,answer\n1,a\n2,a\n3,\n",
    "continuous.csv": "x,answer\n" + "".join(f"{i % 7},{i / 7:.3f}\n" for i in range(60)),
    "infinite.csv": "x,answer\ninf,a\n" + "".join(f"{i % 7}.5,{'ab'[i % 2]}\n" for i in range(30)),
    "doubtful.csv": "x,answer\n1,a\n2,b\n3,NA\n4,\n",
    "only-target.csv": "answer\na\nb\n",
    "empty.csv": "",
    "binary.csv": "\0\1\2" * 50,
    "cut.csv": "x,y,answer\n1,2,a\n1,2,b\n1",
    "twice.csv": "x,x,answer\n1,2,a\n",
    "renamed.csv": "heigth,visits,town\n1,2,a\n",
    "escape.csv": "x,\x1b[2J[red]\n" + "1,2\n" * 100,
}
FIT = "fit people.csv --target answer --out out"
PREDICT = "predict out/model.fewlabels"
CASES = {
    "fit poeple.csv --target answer --out out": "Did you mean people.csv",
    "fit people.csv --target anser --out out": "Did you mean 'answer'",
    "fit people.csv --target yes --out out": "no column 'yes'",
    "fit people.csv --target '' --out out": "--target is empty",
    "fit people.csv people.csv --target answer --out out": "given twice",
    "fit out --target answer --out new": "is a folder",
    "fit people.csv --target answer --out people.csv": "is a file",
    "fit out/predictions.csv --target answer --out out/../out": "never overwritten",
    "fit no-labels.csv --target answer --out new/deep": "No row has a label",
    "fit one-class.csv --target answer --out out": "only one class",
    "fit continuous.csv --target answer --out out": "looks continuous",
    "fit infinite.csv --target answer --out new": "infinite",
    "fit doubtful.csv --target answer --out out": "--unlabeled NA",
    "fit only-target.csv --target answer --out out": "no column to learn from",
    "fit empty.csv --target answer --out out": "is empty",
    "fit binary.csv --target answer --out out": "not a text file",
    "fit cut.csv --target answer --out out": "cut short",
    "fit twice.csv --target answer --out out": "2 columns called 'x'",
    "fit escape.csv --target answer --out out": r"\x1b[2J[red]",
    f"{FIT} --ignore twon": "Did you mean 'town'",
    f"{FIT} --ignore answer": "is the target",
    f"{FIT} --kind town": "COLUMN=KIND",
    f"{FIT} --kind town=colour": "category",
    f"{FIT} --sheet one": "no file is one",
    f"{FIT} --separator ab": "--separator",
    f"{FIT} --encoding klingon": "no encoding",
    f"{FIT} --class-shares 0.2,0.3,0.5": "CLASS=SHARE",
    f"{FIT} --class-shares yess=0.2": "Did you mean 'yes'",
    f"{FIT} --class-shares yes=0.2": "lacks 'None', 'no'",
    f"{FIT} --class-shares yes=20,no=30": "20%",
    f"{FIT} --class-shares yes=0.2,no=0.2,none=0.2": "--class-shares must sum to 1",
    f"{PREDICT} renamed.csv --out new.csv": "'height'. Rename 'heigth'",
    f"{PREDICT} people.csv --out people.csv": "never overwritten",
    f"{PREDICT} people.csv --out new.doc": "End its name with",
    "predict people.csv people.csv --out new.csv": "model",
    "predict missing.fewlabels people.csv --out new.csv": "missing.fewlabels",
}


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def refused(run, fitted, tmp_path, monkeypatch):
    """Run a command beside earlier outputs. It must print one line and change no file."""
    shutil.copytree(fitted[0].parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        Path(name).write_text(content)

    def refused(command, status=1):
        before = snapshot()
        message = run(*shlex.split(command), status=status).stderr
        assert re.fullmatch("Error: [^\n\x1b]+\n", message)
        assert snapshot() == before
        return message

    return refused


@pytest.mark.parametrize("command", CASES)
def test_bad_input_gets_one_line_and_changes_nothing(refused, command):
    assert CASES[command] in refused(command)


@pytest.mark.parametrize(
    ("out", "error", "status", "message"),
    [
        ("out", OSError(errno.ENOSPC, "No space left on device"), 1, "out. Free some space"),
        ("new/deep", KeyboardInterrupt(), 130, "Interrupted"),
    ],
)
def test_a_failure_in_the_last_file_changes_nothing(
    refused, monkeypatch, out, error, status, message
):
    def save(self, path):
        Path(path).write_text("half")
        raise error

    monkeypatch.setattr("fewlabels.estimators.base.PartlyLabeledClassifier.save", save)
    assert message in refused(f"fit people.csv --target answer --seed 1 --out {out}", status)


@pytest.mark.parametrize("name", ["new.csv", "new.csv.gz", "new.xlsx", "new.parquet"])
def test_a_disk_that_fills_up_leaves_the_earlier_file(refused, run, name):
    resource = pytest.importorskip("resource")
    command = f"{PREDICT} people.csv --out {name}"
    run(*command.split())
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, before[1]))
    try:
        message = refused(command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert "too large" in message


@pytest.mark.parametrize(
    "options", [["<=50K=0.75,a, b=0.25"], ["A, B = 25 %"], ["<=50k=0,75", "a, b=.25"]]
)
def test_class_names_may_hold_commas_and_equals_signs(options):
    assert read_class_shares(options, ["<=50K", "a, b"]) == {"<=50K": 0.75, "a, b": 0.25}
