"""Whole commands on free text, beside a scikit-learn script; and queries that are out of scope."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import measuring as m

# The same terms as usvm's, in the same two blocks.
_TRAIN = """
import sys, joblib, pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
path, label, output = sys.argv[1:]
rows = pd.read_csv(path)
terms = make_union(
    TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\\w+", sublinear_tf=True),
    TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True))
joblib.dump(make_pipeline(terms, LinearSVC()).fit(rows.text, rows[label]), output)
"""
_PREDICT = """
import sys, joblib, pandas as pd
model, path, label = sys.argv[1:]
rows = pd.read_csv(path)
print(joblib.load(model).score(rows.text, rows[label]))
"""
_LABELS = {"clinc150": "label", "banking77": "category"}

# The label of clinc150's queries that are out of scope.
_OUT_OF_SCOPE = "oos"

_RUNS = 5


def run(library):
    if not library.folder:
        print("This group needs the queries under text/ of a data folder.")
        return
    folder = library.folder / "text"
    with tempfile.TemporaryDirectory() as name:
        titles = "usvm, s", "Script, s", "Ratio"
        m.header("Queries", "Command", *titles, "usvm", "Script", "Constant")
        for queries, label in _LABELS.items():
            _race(folder, queries, label, Path(name))
        print()
        m.header("Universum", "Out of scope: rejected", "In scope: rejected", "In scope: right")
        _reject(folder, "none", [], Path(name))
        _reject(folder, "250 queries", ["-U", folder / "clinc150-other.csv.gz"], Path(name))


def _race(folder, queries, label, scratch):
    train, test = folder / f"{queries}.csv.gz", scratch / "test.csv"
    rows = pd.read_csv(folder / f"{queries}.t.csv.gz")
    rows[rows[label] != _OUT_OF_SCOPE].to_csv(test, index=False)
    model, pickle = scratch / "model.json", scratch / "model.pkl"

    def timed(*words):
        return m.timed(partial(m.command, *words), runs=_RUNS, enough=30)

    ours, _ = timed(m.USVM_COMMAND, "train", train, "--label", label, "-o", model)
    theirs, _ = timed(sys.executable, "-c", _TRAIN, train, label, pickle)
    m.row(queries, "train", ours, theirs, m.times(theirs / ours), "", "", "")
    ours, printed = timed(m.USVM_COMMAND, "predict", model, test, "--json")
    theirs, peer_accuracy = timed(sys.executable, "-c", _PREDICT, pickle, test, label)
    result = json.loads(printed)
    accuracies = result["accuracy"], float(peer_accuracy), result["constant"]["accuracy"]
    cells = [f"{accuracy:.1%}" for accuracy in accuracies]
    m.row(queries, "predict", ours, theirs, m.times(theirs / ours), *cells)


def _reject(folder, title, universum_flags, scratch):
    model, output = scratch / "model.json", scratch / "predictions.csv"
    train, test = folder / "clinc150.csv.gz", folder / "clinc150.t.csv.gz"
    flags = "--label", "label", "--reject", "0.05", *universum_flags
    m.command(m.USVM_COMMAND, "train", train, *flags, "-o", model)
    m.command(m.USVM_COMMAND, "predict", model, test, "-o", output)
    truth, predicted = (pd.read_csv(path).label for path in (test, output))
    is_out, is_rejected = truth == _OUT_OF_SCOPE, predicted == "none"
    fractions = is_rejected[is_out], is_rejected[~is_out], (predicted == truth)[~is_out]
    m.row(title, *(f"{each.mean():.1%}" for each in fractions))
