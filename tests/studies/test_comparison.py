"""compare, and the equivalence that it tests."""

import numpy as np
import pytest
from references import ranks, splits
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC

from usvm_cli.studies import equivalence

PETALS = "data/petals.txt -U data/petals-between.txt"


def test_compare_scores_held_out_rows(usvm):
    X, y = ranks(1, rows=90, count=3)
    usvm.write("x", X, y)
    found = usvm.json("compare x -t rbf -g 5 -c 100 --models svorm")
    expected = cross_val_predict(SVC(gamma=5, C=100, break_ties=True), X, y, cv=splits(X, y))
    assert found["models"]["svm"]["accuracy"] == pytest.approx(np.mean(expected == y))
    assert found["models"]["svm"]["mae"] == pytest.approx(np.abs(expected - y).mean())
    assert found["equivalence"] is None


@pytest.mark.parametrize(
    "options",
    [
        "-t rbf",
        "-t poly --scale standard",
        "--hard-margin",
        "--class-weight 1=4 --make-universum mean",
    ],
)
def test_the_equivalence_holds(usvm, options):
    line = f"compare {PETALS} --universum-cost 2 --test data/petals.txt --check {options}"
    found = usvm.json(line)["equivalence"]
    assert found["holds"]
    assert found["ksvcr_score_difference"] < 1e-4


def test_meeting_thresholds_and_a_zero_w_are_no_failures(usvm):
    line = f"compare {PETALS} --universum-cost 1e-4 -c 1e-3 --check"
    assert usvm(line).stdout
    assert usvm.json(line)["equivalence"]["epsilon"] == 1
    usvm.put("x", "1 1:1 / -1 1:1 / 1 1:2 / -1 1:2")
    usvm.put("u", "1:1.5")
    assert usvm("compare x -U u --folds 2 --check").stdout
    assert usvm.json("compare x -U u --folds 2")["equivalence"]["angle_degrees"] is None


def test_the_check_fails_on_the_costs_as_printed(usvm, monkeypatch):
    fit = equivalence._fit_tightly
    monkeypatch.setattr(
        equivalence,
        "_fit_tightly",
        lambda workspace, settings: fit(workspace, settings.but(cost=1.0, universum_cost=1.0)),
    )
    assert not usvm.json(f"compare {PETALS} --universum-cost 1 --check", status=1)["equivalence"][
        "holds"
    ]
