"""The lines that `usvm predict` writes."""

import json

import msgspec
import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.errors import InputError
from usvm_cli.formulations import Decision
from usvm_cli.model import Model

COLUMNS = ("scores", "distances", "probabilities")  # in this order, after the label


def check_columns(model: Model, columns: list[str]) -> None:
    if "probabilities" in columns and not model.settings.probability:
        raise InputError("--probabilities needs a model that was trained with --probability.")
    if "distances" in columns and not len(model.classes):
        raise InputError("--distances needs a boundary, and regression has none.")
    if "distances" in columns and len(model.classes) > 2:
        raise InputError("--distances needs one boundary, so two classes; use --scores.")
    if "distances" in columns and not model.norm:
        raise InputError("--distances needs a boundary, and this model's w is 0.")


def header(model: Model, columns: list[str]) -> bytes:
    def each(prefix: str) -> list[str]:
        return [f"{prefix}_{word}" for word in model.labels.words[: len(model.classes)]]

    one_score = model.formulation.scheme not in ("pairs", "rest")
    titles = {
        "scores": ["score"] if one_score else each("score"),
        "distances": ["distance"],
        "probabilities": each("probability"),
    }
    words = [_word(title, True) for name in columns for title in titles[name]]
    return " ".join(["label", *words]).encode() + b"\n"


def text(model: Model, decision: Decision, columns: list[str], headed: bool) -> bytes:
    words = (_word(name, headed) for name in model.labels.words)
    if len(model.classes):
        labels = np.array([word.encode() for word in words], dtype=object)[
            decision.classes
        ].tolist()
    else:
        labels = _spelt(decision.scores[:, None])
    if columns:
        scores, values = decision.scores, []
        if "scores" in columns:
            values.append(scores)
        if "distances" in columns:
            values.append(scores / model.norm)
        if "probabilities" in columns and decision.log_probabilities is not None:
            values.append(np.exp(decision.log_probabilities))
        rows = _spelt(np.column_stack(values))
        labels = list(map(b" ".join, zip(labels, rows, strict=True)))
    return b"\n".join(labels) + b"\n"


def _spelt(table: Floats) -> list[bytes]:
    """Each row. JSON spells every float exactly, and far faster than Python does."""
    return msgspec.json.encode((table + 0.0).tolist())[2:-2].replace(b",", b" ").split(b"] [")


def _word(name: str, headed: bool) -> str:
    """A class name from Python must not break the line or the columns, or drive the terminal."""
    return (
        name if name.isprintable() and name and not (headed and " " in name) else json.dumps(name)
    )
