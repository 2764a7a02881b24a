"""The `usvm train` command that gives the same model as a search did."""

import os
import shlex
from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict

from usvm_cli.cli.request import DEFAULT_CONFIG, Request
from usvm_cli.errors import as_flag
from usvm_cli.files.source import ROW_OPTIONS, Source
from usvm_cli.formulations import ineffective_settings
from usvm_cli.model import Model
from usvm_cli.settings import Settings, format_value
from usvm_cli.studies.candidates import Candidate
from usvm_cli.words import format_label


def train_command(request: Request, winner: Candidate, model: Model, output: str) -> str:
    """Return a command for a shell. It states all that it needs, and reads no settings file."""
    source = request.source
    words = ["usvm", "train", source.path]
    for name in ROW_OPTIONS:
        words += _row_flags(name, source)

    ineffective = ineffective_settings(model.formulation)
    paths = request.universum_paths if winner.universum is None else [winner.universum]
    if model.provenance.universum_rows:
        for path in paths:
            words += ["--universum", path]

    # A cost is always stated, or `train` might go on to choose another.
    names = {"cost", *request.specified, *winner.point}
    if len(model.machines) == 1 and winner.trial.cost_multiplier is not None:
        names.add("universum_cost")
    if model.settings.needs_ranking:
        names.add("class_weight")
    values = model.target.decode_settings(asdict(model.settings))
    if outlier := model.target.file_fields().get("outlier_label"):
        values["positive"] = outlier
        names.add("positive")
    for name in Settings.__struct_fields__:
        if name in names and name not in ineffective:
            words += _setting_flags(name, values[name])

    if request.resources.device != "cpu":  # It changes the rounding.
        words += ["--device", request.resources.device]
    if os.path.isfile(DEFAULT_CONFIG):
        words.append("--no-config")
    return shlex.join([*words, "-o", output])


def _row_flags(name: str, source: Source) -> Iterator[str]:
    value = getattr(source, name)
    if value is True:
        yield as_flag(name)
    elif name == "ranks" and value:
        yield from (as_flag(name), ",".join(value))
    elif isinstance(value, tuple):
        for each in value:
            yield from (as_flag(name), each)
    elif value is not None and value is not False:
        yield from (as_flag(name), "tab" if value == "\t" else str(value))


def _setting_flags(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [as_flag(name)] if value else []
    if value is None and name != "class_weight":
        return []
    if isinstance(value, dict):
        pairs = (f"{format_label(label)}={format_label(value[label])}" for label in value)
        return [as_flag(name), ",".join(pairs)]
    # A number is written in full, since `format_value` rounds it.
    return [as_flag(name), _exactly(value) if isinstance(value, float) else format_value(value)]


def _exactly(number: float) -> str:
    return repr(float(number)).removesuffix(".0")
