"""What dual-check finds."""

from pathlib import Path

import pytest
from commands import KINDS, PETALS

from usvm_cli import USVM


def parent(model, path):
    for key in path[:-1]:
        model = model[key]
    return model


@pytest.mark.parametrize(
    ("kind", "path", "check"),
    [
        (0, ("machines", 0, "w", 1), "weights"),
        (0, ("machines", 0, "b"), "gap"),
        (0, ("machines", 0, "multipliers", "alpha", 3), "feasibility"),
        (0, ("settings", "cost"), "gap"),
        (1, ("machines", 0, "coefficients", 0), "weights"),
        (1, ("support_vectors", 2, "values", 0), "weights"),
        (1, ("scaling", "factor", 0), "scaling"),
        (2, ("machines", 0, "thresholds", 1), "gap"),
        (3, ("machines", 0, "b"), "shortfall"),
        (1, ("probability", "slope"), "calibration"),
        (1, ("probability", "offset"), "checksum"),
        (0, ("machines", 0, "certificate", "squared_norm"), "norm"),
        (1, ("machines", 0, "certificate", "squared_norm"), "norm"),
    ],
)
def test_one_edited_number_fails_the_audit(usvm, kind, path, check):
    def change(model):
        parent(model, path)[path[-1]] *= 0.9

    usvm(f"train {KINDS[kind]}")
    usvm.edit(change)
    found = usvm.json(f"dual-check {PETALS} --model-file edited.json", status=1)
    assert not found["passed"]
    assert any(check in entry["name"] for entry in found["checks"] if not entry["passed"])


def test_the_audit_trusts_no_stored_figure_and_has_its_own_tolerance(usvm):
    def boast(model):
        proof = model["machines"][0]["certificate"]
        proof.update(gap=0, dual=proof["primal"])

    usvm(f"train {PETALS} --universum-cost 1 -t rbf -c 100 --solver working-set --tolerance 0.3")
    usvm.edit(boast)
    assert usvm.json(f"dual-check {PETALS} --model-file edited.json", status=1)["gap"] > 1e-3
    usvm(f"dual-check {PETALS} --model-file edited.json --tolerance 0.3")
    usvm.refuses(f"dual-check {PETALS} --model-file edited.json -c 5", "brings its own settings")


def test_the_wrong_data_fail_the_audit(usvm):
    usvm(f"train {KINDS[0]}")
    usvm.put("near", Path("data/petals.txt").read_bytes().replace(b"1:1.4 ", b"1:1.41 ", 1))
    for data in ("near -U data/petals-between.txt", "data/petals.txt", "data/iris.txt"):
        checks = usvm.json(f"dual-check {data} --model-file model.json", status=1)["checks"]
        assert [(one["name"], one["passed"]) for one in checks] == [("training data", False)]


@pytest.mark.parametrize(
    ("asked", "status"),
    [
        ("cost: 5", 1),
        ("kernel: linear", 1),
        ("gamma: 3", 1),
        ("probability: true", 1),
        ("gamma: scale", 1),
        ("cost: auto / class_weight: auto", 0),
        ("cost: 2 / kernel: rbf / gamma: null / universum_cost: auto / degree: 9", 0),
    ],
)
def test_settings_that_a_file_asks_for_must_be_the_models(usvm, asked, status):
    usvm(f"train {PETALS} -t rbf -c 2")
    usvm.put("usvm.yaml", asked)
    found = usvm.json(f"dual-check {PETALS} --model-file model.json", status)
    failed = [check["name"] for check in found["checks"] if not check["passed"]]
    assert failed == [f"setting {asked.split(':')[0]}"] * status


def test_loading_and_saving_does_not_vouch_for_an_edit(usvm):
    usvm(f"train {PETALS} --three-way")
    usvm.edit(lambda model: model["settings"].update(three_way=False))
    USVM.load("edited.json").save("edited.json")
    assert "checksum" in usvm(f"dual-check {PETALS} --model-file edited.json", status=1).stderr


def test_a_model_cannot_shed_its_checksum_by_claiming_format_1(usvm):
    usvm(f"train {PETALS}")
    usvm.edit(lambda model: model.update(version=1, checksum=None))
    usvm.refuses(f"dual-check {PETALS} --model-file edited.json", "version")
