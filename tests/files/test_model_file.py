"""The model file's round trip and its validation."""

import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from commands import KINDS
from references import ROOT


def places(node, path=()):
    for key, child in node.items() if isinstance(node, dict) else list(enumerate(node))[:1]:
        yield (*path, key), child
        if isinstance(child, dict | list) and key != "class_weight":
            yield from places(child, (*path, key))


def parent(model, path):
    for key in path[:-1]:
        model = model[key]
    return model


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_fits_the_schema_and_passes_its_audit(usvm, kind):
    trained = usvm.json(f"train {kind}")
    jsonschema.validate(
        json.loads(Path("model.json").read_text()),
        json.loads((ROOT / "docs/model.schema.json").read_text()),
    )
    audited = usvm.json(
        f"dual-check {kind.split(' --')[0].split(' -t')[0]} --model-file model.json"
    )
    assert audited["dual"] == pytest.approx(trained["dual"], rel=1e-6)
    assert audited["independent"]["primal"] == pytest.approx(audited["primal"], rel=1e-3)


@pytest.mark.parametrize("kind", KINDS[1:4])
def test_a_missing_field_or_entry_is_refused(usvm, kind):
    usvm(f"train {kind}")
    for path, _ in places(json.loads(Path("model.json").read_text())):
        if "margin_rows" in path[:-1] or path[-1] in ("profile", "support_classes"):
            continue  # a list of any length; and what a model of format 1, saved again, lacks
        usvm.edit(lambda model, path=path: parent(model, path).pop(path[-1]))
        named = [path[-1]] if isinstance(path[-1], str) else []
        usvm.refuses("predict edited.json data/petals.txt", "edited.json", *named)


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda text: text[: len(text) // 2], "cut off"),
        (lambda text: text.replace('"version": 3', '"version": 4, "new": 1'), "upgrade usvm"),
        (lambda text: text.replace('"cost": 1.0', '"cost": NaN'), "not JSON"),
        (lambda text: text.replace('"cost": 1.0', '"cost": "1"'), "settings.cost"),
        (lambda text: text.replace('"b":', '"bias": 0, "b":'), "bias"),
        (lambda _: "1 1:1", "MODEL comes before DATA"),
        (lambda _: '{"settings":' + "[" * 100_000, "not JSON"),
    ],
)
def test_a_damaged_model_is_refused_by_every_command(usvm, change, phrase):
    usvm("train data/petals.txt")
    usvm.put("bad", change(Path("model.json").read_text()))
    for command in (
        "predict bad data/petals.txt",
        "export bad -o out",
        "plot bad data/petals.txt -o a.png",
        "dual-check data/petals.txt --model-file bad",
    ):
        usvm.refuses(command, "bad", phrase)


def test_line_ends_and_a_byte_order_mark_do_not_matter(usvm):
    usvm("train data/petals.txt -t rbf")
    usvm.put("saved", b"\xef\xbb\xbf" + Path("model.json").read_bytes().replace(b"\n", b"\r\n"))
    assert np.array_equal(usvm.scores("data/petals.txt", "saved"), usvm.scores("data/petals.txt"))


def test_the_model_file_is_strict_json_even_for_a_hard_margin(usvm):
    usvm("train data/petals.txt --hard-margin")
    stored = json.loads(Path("model.json").read_text(), parse_constant=pytest.fail)
    # The encoder writes an infinity as null, which the schema allows nowhere among the figures.
    jsonschema.validate(stored, json.loads((ROOT / "docs/model.schema.json").read_text()))
    assert np.isfinite(
        [stored["settings"]["cost"], stored["machines"][0]["certificate"]["primal"]]
    ).all()
    usvm("dual-check data/petals.txt --model-file model.json")
