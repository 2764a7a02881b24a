"""Models written by a release, with the answers that it gave. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from references import ROOT
from sklearn.datasets import load_svmlight_file

from usvm_cli import KSVCR, SVORM, USVM

FOLDER = ROOT / "tests/files/format-1"
CASES = json.loads((FOLDER / "answers.json").read_text())
SOUND = [name for name, case in CASES.items() if "wrong" not in case]


@pytest.fixture
def released(usvm):
    shutil.copytree(FOLDER, ".", dirs_exist_ok=True)
    return usvm


def load(name):
    kind = json.loads(Path(name).read_text())["settings"]["model"]
    return {"ksvcr": KSVCR, "svorm": SVORM}.get(kind, USVM).load(name)


@pytest.mark.parametrize("name", SOUND)
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_released_model_answers_alike_and_passes_its_audit(released, name, saved_again):
    case, path = CASES[name], f"{name}.json"
    if saved_again:
        load(path).save(path)
    assert released.labels("test.txt", path) == case["printed"]
    values = released.scores("test.txt", path, case["columns"])
    assert values == pytest.approx(np.squeeze(case["values"]), rel=1e-9, abs=1e-10)
    model, X = load(path), load_svmlight_file("test.txt")[0].toarray()
    if hasattr(model, "feature_names_in_"):
        X = pd.DataFrame(X, columns=model.feature_names_in_)
    assert model.predict(X).tolist() == case["predicted"]
    released(f"dual-check {case['data']} --model-file {path}")


def test_the_first_model_still_opens(released):
    released("dual-check data/petals.txt -U data/petals-between.txt --model-file first.json")
    assert released.labels("data/petals.txt", "first.json") == ["1"] * 50 + ["3"] * 50


@pytest.mark.parametrize("name", [name for name in CASES if name not in SOUND])
def test_a_model_that_a_fault_made_wrong_opens_and_fails_its_audit(released, name):
    case = CASES[name]
    assert released.labels(case["data"], f"{name}.json")
    assert (
        case["wrong"] in released(f"dual-check {case['data']} --model-file {name}.json", 1).stderr
    )


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("calibrated", lambda model: model["probability"].update(offset=0.5)),
        ("svm-linear", lambda model: model["machines"][0]["certificate"].update(squared_norm=9)),
        (
            "svm-linear",
            lambda model: model["machines"][0].update(b=model["machines"][0]["b"] + 1e-5),
        ),
    ],
)
def test_without_a_checksum_an_edit_is_still_found(released, name, change):
    released.edit(change, f"{name}.json")
    released("dual-check two.txt --model-file edited.json", status=1)
