from pathlib import Path

import numpy as np
import pytest

from usvm_cli.files import model_reader
from usvm_cli.files.source import Source
from usvm_cli.loading import training_rows
from usvm_cli.plots import projections
from usvm_cli.plots.models import draw_models


def drawn(data, *universum):
    model = model_reader.read("model.json")
    return draw_models(
        [model], training_rows.read_as_trained(model, Source(data), universum, print)
    ).axes


def test_the_plane_shows_the_boundary_the_margins_and_the_support_vectors(usvm):
    usvm.put("x", "-1 1:1 2:1 / -1 1:0.5 2:3 / 1 1:3 2:1 / 1 1:5 2:4")
    usvm("train x --hard-margin")
    (axes,) = drawn("x")
    (rings,) = (part for part in axes.collections if part.get_label() == "support vector")
    assert rings.get_offsets().tolist() == [[1, 1], [3, 1]]
    lines = [
        path.vertices[:, 0]
        for part in axes.collections
        if hasattr(part, "levels")
        for path in part.get_paths()
    ]
    assert [line.mean() for line in lines] == pytest.approx([2, 1, 3], abs=1e-3)


def test_more_features_give_a_histogram_a_group(usvm):
    usvm("train data/digits.txt -U data/blanks.txt")
    (axes,) = drawn("data/digits.txt", "data/blanks.txt")
    means = {
        patch.get_label(): np.average(patch.get_data().edges[1:], weights=patch.get_data().values)
        for patch in axes.patches
        if patch.get_fill()
    }
    assert means == pytest.approx({"class 3": -1, "class 8": 1, "universum": 0}, abs=0.3)


@pytest.mark.parametrize(
    ("line", "name", "start"),
    [
        ("plot model.json data/iris.txt -o", "a.png", b"\x89PNG"),
        ("plot model.json data/petals.txt -o", "a.PDF", b"%PDF"),
        (
            "compare data/petals.txt -U data/petals-between.txt --three-way -t rbf --plot",
            "a.svg",
            b"<?xml",
        ),
        ("compare data/iris.txt --models svorm --plot", "a.svg", b"<?xml"),
        ("tune data/iris.txt -t rbf --plot", "a.png", b"\x89PNG"),
        ("tune data/iris.txt -c 1 --plot", "a.png", b"\x89PNG"),
    ],
)
def test_each_command_writes_its_format(usvm, line, name, start):
    usvm("train data/iris.txt")
    usvm(f"{line} {name}")
    assert Path(name).read_bytes().startswith(start)


def test_classes_that_are_not_drawn_are_said_to_be_left_out(usvm, monkeypatch):
    monkeypatch.setattr(projections, "_MOST_PANELS", 2)
    usvm("train data/iris.txt")
    assert "2 of 3 classes" in usvm("plot model.json data/iris.txt -o a.png").stderr
