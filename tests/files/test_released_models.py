"""Models written by a release, with the answers that it gave. Never regenerate these files."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from references import ROOT
from sklearn.datasets import load_svmlight_file

from usvm_cli import KSVCR, SVORM, SVR, USVM, OneClassSVM
from usvm_cli.settings import Settings, base_settings

FOLDERS = {version: ROOT / f"tests/files/format-{version}" for version in (1, 2)}
ALL_CASES = {
    version: json.loads((folder / "answers.json").read_text())
    for version, folder in FOLDERS.items()
}
CASES = ALL_CASES[1]
SOUND = [
    (version, name)
    for version, cases in ALL_CASES.items()
    for name, case in cases.items()
    if "wrong" not in case
]
ESTIMATORS = {"ksvcr": KSVCR, "svorm": SVORM, "svr": SVR, "one-class": OneClassSVM}


@pytest.fixture
def released(usvm):
    shutil.copytree(FOLDERS[1], ".", dirs_exist_ok=True)
    return usvm


def load(name):
    kind = json.loads(Path(name).read_text())["settings"]["model"]
    return ESTIMATORS.get(kind, USVM).load(name)


def as_python_rows(path, model):
    if path.endswith(".csv"):
        return pd.read_csv(path)
    X = load_svmlight_file(path)[0].toarray()
    if model.kernel == "precomputed":
        return X[:, 1:]
    if hasattr(model, "feature_names_in_"):
        return pd.DataFrame(X, columns=model.feature_names_in_)
    return X


@pytest.mark.filterwarnings("ignore:.*training never saw")
@pytest.mark.parametrize(("version", "name"), SOUND)
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_released_model_predicts_alike_and_passes_its_audit(usvm, version, name, saved_again):
    shutil.copytree(FOLDERS[version], ".", dirs_exist_ok=True)
    case, path = ALL_CASES[version][name], f"{name}.json"
    test = case.get("test", "test.txt")
    if saved_again:
        load(path).save(path)
    model, printed = load(path), usvm.labels(test, path)
    predicted = model.predict(as_python_rows(test, model)).tolist()
    if isinstance(model, SVR):
        assert list(map(float, printed)) == pytest.approx(case["predicted"], rel=1e-9)
        assert predicted == pytest.approx(case["predicted"], rel=1e-9)
    else:
        assert (printed, predicted) == (case["printed"], case["predicted"])
    values = usvm.scores(test, path, case["columns"])
    assert values == pytest.approx(np.squeeze(case["values"]), rel=1e-9, abs=1e-10)
    usvm(f"dual-check {case['data']} --model-file {path}")


def test_every_setting_belongs_to_a_version_of_the_format():
    assert set(base_settings()) == set(Settings.__struct_fields__)


def test_a_new_setting_and_new_defaults_leave_released_models_whole(usvm):
    shutil.copytree(FOLDERS[2], ".", dirs_exist_ok=True)
    shutil.copytree(ROOT / "usvm_cli", "usvm_cli")
    fields = Path("usvm_cli/settings/fields.py")
    text = fields.read_text()
    for old, new in [
        ("    ] = 0.05\n", "    ] = 0.5\n"),
        ("    ] = 3\n", "    ] = 2\n"),
        ("    seed: ", '    later: Annotated[bool, _about("A new setting.")] = True\n    seed: '),
    ]:
        assert old in text
        text = text.replace(old, new)
    fields.write_text(text)
    line = "-m usvm_cli dual-check amounts.txt --model-file svr-rbf.json"
    assert "checksum" in subprocess.check_output([sys.executable, *line.split()], text=True)


def test_the_first_model_still_opens(released):
    released("dual-check data/petals.txt -U data/petals-between.txt --model-file first.json")
    assert released.labels("data/petals.txt", "first.json") == ["1"] * 50 + ["3"] * 50


@pytest.mark.parametrize("name", [name for name in CASES if (1, name) not in SOUND])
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


def test_a_model_of_format_2_keeps_its_reading_of_a_table(usvm):
    """Its dates have no calendar and no limits, and a column may be missing altogether."""
    shutil.copytree(FOLDERS[2], ".", dirs_exist_ok=True)
    rows = [
        f"3,NA,{town},{year}-01-01"
        for town, year in [("Rome", 2030), ("ROME", 2034), ("rome", 2038)]
    ]
    usvm.put("new.csv", " / ".join(["size,depth,town,day", *rows]))
    model = USVM.load("table.json")
    assert not any("weekday" in name for name in model.coef_names_)
    result = usvm.json("predict table.json new.csv")
    assert result["columns"]["depth"] == {"missing": 1, "unseen": 0, "out_of_range": None}
    assert not result["warnings"]
    assert not any(type(step).__name__ == "Clamping" for step in model.model_.features.steps)
