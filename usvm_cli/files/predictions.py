"""The lines that `usvm predict` writes."""

import json
import re

import msgspec
import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.errors import InputError
from usvm_cli.files.source import Ids
from usvm_cli.formulations import Decision
from usvm_cli.model import Model

COLUMNS = ("scores", "distances", "probabilities")  # in this order, after the label
_FORMULA = re.compile(r"(?![+-]\d+(\.\d*)?([eE][+-]?\d+)?\Z)\s*[=+\-@\t\r]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def check_columns(model: Model, columns: list[str]) -> None:
    if "probabilities" in columns and not model.settings.probability:
        raise InputError("--probabilities needs a model that was trained with --probability.")
    if "distances" in columns and not len(model.classes):
        raise InputError("--distances needs a boundary, and regression has none.")
    if "distances" in columns and len(model.classes) > 2:
        raise InputError("--distances needs one boundary, so two classes; use --scores.")
    if "distances" in columns and not model.norm:
        raise InputError("--distances needs a boundary, and this model's w is 0.")


def separator_for(path: str | None) -> bytes | None:
    """If its name asks for a table."""
    if (path or "").lower().endswith((".parquet", ".xlsx")):
        raise InputError(f"cannot write {path}: a table of answers is .csv or .tsv.")
    ending = re.search(r"\.([ct]sv)(\.(gz|bz2|xz))?$", (path or "").lower())
    return {"csv": b",", "tsv": b"\t"}[ending[1]] if ending else None


class Form:
    """The lines of one output: plain words and numbers, or with a `separator` a table."""

    def __init__(
        self, model: Model, columns: list[str], headed: bool, separator: bytes | None
    ) -> None:
        self._model, self._columns, self.separator = model, columns, separator
        self._headed = self._needs_header = headed or bool(separator)

    def text(self, decision: Decision, ids: Ids | None) -> bytes:
        model, between, scores = self._model, self.separator or b" ", decision.scores
        parts = [[self._cell(word, True) for word in ids.words]] if ids else []
        if len(model.classes):
            words = [self._cell(name, self._headed or bool(ids)) for name in model.target.words]
            parts.append(np.array(words, dtype=object)[decision.classes].tolist())
        else:
            parts.append(_spelt(scores[:, None], between))
        values = [scores] * ("scores" in self._columns)
        if "distances" in self._columns:
            values.append(scores / model.norm)
        if "probabilities" in self._columns and decision.log_probabilities is not None:
            values.append(np.exp(decision.log_probabilities))
        parts += [_spelt(np.column_stack(values), between)] if values else []
        lines = list(map(between.join, zip(*parts, strict=True))) if len(parts) > 1 else parts[0]
        if self._needs_header:
            titles = [*([ids.name] if ids else []), *self._titles()]
            lines, self._needs_header = (
                [between.join(self._cell(one, True) for one in titles), *lines],
                False,
            )
        return b"\n".join(lines) + b"\n"

    def _titles(self) -> list[str]:
        model = self._model

        def each(prefix: str) -> list[str]:
            return [f"{prefix}_{word}" for word in model.target.words[: len(model.classes)]]

        titles = {
            "scores": each("score") if model.formulation.scheme in ("pairs", "rest") else ["score"],
            "distances": ["distance"],
            "probabilities": each("probability"),
        }
        own = model.features.columns.label_name if model.target.needs_labels else None
        return [own or "label", *(title for name in self._columns for title in titles[name])]

    def _cell(self, word: str, among_others: bool) -> bytes:
        """A user's word must not break the line, drive a terminal, or be run by a spreadsheet."""
        if not self.separator:
            is_safe = word.isprintable() and word and not (among_others and " " in word)
            return (word if is_safe else json.dumps(word)).encode()
        word = f"'{word}" if _FORMULA.match(word) else word
        return (
            '"' + word.replace('"', '""') + '"' if _NEEDS_QUOTES.search(word) else word
        ).encode()


def _spelt(table: Floats, between: bytes) -> list[bytes]:
    """Each row. JSON spells every float exactly, and far faster than Python does."""
    return (
        msgspec.json.encode((table + 0.0).tolist())[2:-2]
        .replace(b",", between)
        .split(b"]%s[" % between)
    )
