from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from usvm_cli.cli import options
from usvm_cli.cli.figures import difference, figure, title
from usvm_cli.cli.report import Report, counted, shares, table
from usvm_cli.errors import InputError, printable, quote
from usvm_cli.files import streams
from usvm_cli.files.source import Source

if TYPE_CHECKING:
    from usvm_cli.model import Model
    from usvm_cli.studies.judging import Judged

_CLASSES_SHOWN, _CONFUSIONS_SHOWN = 30, 5


@click.command()
@options.reporting
@options.model_input
@click.argument("data", type=options.FILE)
@click.option(
    "--require",
    "required",
    metavar="'NAME>=X'",
    multiple=True,
    help="Exit with 1 unless the metric is so; also <=, > and <. Repeatable.",
)
@options.file(
    "--baseline",
    metavar="OLD",
    meaning="Exit with 1 if MODEL is worse than this model, beyond chance.",
)
@options.metric(
    "What to hold against the baseline's",
    "the operating point's, or else accuracy; for ranks, mae; for SVR, rmse",
)
@click.option(
    "--positive",
    metavar="LABEL",
    help="The class that precision, recall and F1 are about. For one class, the label of the "
    "outliers.  [default: the model's]",
)
@options.picture("the confusions and the curves")
@options.label
@click.option(
    "--weights",
    metavar="SOURCE",
    help="How much each row counts in the metrics: a column, or a file of one value a row.",
)
@options.index_shift("DATA")
@options.setting("threads")
def evaluate(
    model_path: str,
    data: str,
    required: tuple[str, ...],
    baseline: str | None,
    metric: str | None,
    positive: str | None,
    picture: str | None,
    label: str | None,
    weights: str | None,
    index_shift: int | None,
    threads: str | None,
    report: Report,
) -> None:
    """Report how well MODEL does on the labelled rows of DATA, and gate on that.

    \b
    Example:
      usvm evaluate model.json test.txt --require 'recall>=0.9' --baseline old.json
    """
    from usvm_cli import settings
    from usvm_cli.cli import constant
    from usvm_cli.files import model_reader, pictures
    from usvm_cli.runtime import parallel
    from usvm_cli.studies.baseline import against_baseline, refuse_another_task
    from usvm_cli.studies.judging import Requirement

    requirements = [Requirement.parse(text) for text in required]
    source = Source(data, label, weights=weights, index_shift=index_shift)
    if metric and not baseline:
        raise InputError("--metric would have no effect: it belongs to --baseline. See --require.")
    if baseline and data == streams.STANDARD_STREAM:
        raise InputError("with --baseline each model reads DATA, so it must be a file.")
    pictures.check(picture)
    options.check_outputs([picture], [model_path, *source.paths, *filter(None, [baseline])], report)

    with parallel.threads(settings.parse("threads", threads)):
        judged = _judge(model_reader.read(model_path), model_path, source, positive, report)
        report.warn(judged.warnings)
        report.warn(constant.uselessness(judged.model, judged.predictions, judged.metric(None)))
        figures, gates = _figures(judged), []
        for requirement in requirements:
            value = judged.decisive(requirement.metric)
            passed = requirement.holds(value)
            gates.append(_Gate(str(requirement), f"{value:.6g}", passed))
            figures["requirements"].append(
                {"requirement": str(requirement), "value": value, "passed": passed}
            )
        if baseline:
            old_model = model_reader.read(baseline)
            refuse_another_task(judged.model, old_model)
            old = _judge(old_model, baseline, source, _positive_for(old_model, judged), report)
            report.warn(f"{baseline}: {one}" for one in old.warnings if one not in judged.warnings)
            by, theirs, change = against_baseline(judged, old, metric)
            verdict = change.verdict(by)
            figures["baseline"] = {"metric": by.name, "value": theirs, "verdict": verdict}
            figures["baseline"] |= change._asdict()
            name, value_text = f"{title(by.name)} against {baseline}", difference(by.name, change)
            gates.append(_Gate(name, f"{value_text}: {verdict}", verdict != "worse"))
        if picture:
            from usvm_cli.plots.judgement import draw_judgement

            pictures.write(draw_judgement(judged), picture)

    lines = list(_lines(judged, figures))
    if gates:
        verdicts = [("ok" if gate.passed else "FAILED", gate.name, gate.value) for gate in gates]
        lines += ["", *table(verdicts, left=3)]
    failed = [f"{gate.name} ({gate.value})" for gate in gates if not gate.passed]
    report.result(figures | {"passed": not failed}, lines)
    if failed:
        report.failure = f"{'; '.join(failed)}."


class _Gate(NamedTuple):
    name: str
    value: str
    passed: bool


def _judge(model: Model, path: str, source: Source, positive: str | None, report: Report) -> Judged:
    from usvm_cli.loading import prediction_rows
    from usvm_cli.studies.judging import Judged
    from usvm_cli.targets import OneClass

    names_outliers = positive is not None and isinstance(model.target, OneClass)
    if names_outliers:
        model = replace(model, target=OneClass(outlier_label=positive))
    rows = prediction_rows.read_whole(model.schema, source, report.warning)
    if names_outliers and rows.labelled.any() and -1 not in rows.labels:
        raise InputError(f"--positive names {quote(positive or '')}, and no row has that label.")
    with streams.errors_about(path):
        return Judged(model, rows, None if names_outliers else positive)


def _positive_for(baseline: Model, judged: Judged) -> str | None:
    """The class that the new model's metrics are about, for the baseline to take as well."""
    target = judged.model.target
    if not baseline.target.needs_labels:
        return target.file_fields().get("outlier_label")
    return None if judged.positive is None else target.words[judged.positive]


def _figures(judged: Judged) -> dict[str, Any]:
    from usvm_cli.model import BesideConstant

    target, positive = judged.model.target, judged.positive
    beside = {
        name: BesideConstant.of(judged.predictions, metric)
        for name, metric in judged.metrics.items()
        if name != "mae" or name in judged.figures
    }
    return {
        "confusion": None,
        "baseline": None,
        "requirements": [],
        **judged.figures,
        **{name: each.score for name, each in beside.items()},
        "constant": {name: each.constant_score for name, each in beside.items()},
        "positive": None if positive is None else target.positive_label(positive),
        "classes": judged.by_class(),
    }


def _lines(judged: Judged, figures: dict[str, Any]) -> Iterator[str]:
    from usvm_cli.cli.constant import constant_clause
    from usvm_cli.model import BesideConstant

    model, words = judged.model, list(map(printable, judged.model.target.titles))
    yield f"{model.description}; on {counted(figures['scored_rows'], 'row')}"
    yield ""
    rows = []
    for name in figures["constant"]:
        metric, notes = judged.metric(name), []
        if metric.is_about_a_class:
            notes.append(f"of class {words[judged.positive or 0]}")
        elif name in ("precision", "recall", "f1"):
            notes.append("mean of the classes")
        elif name == "average_precision":
            notes.append("of the rarer class")
        elif name == "mae" and words:
            notes.append("in ranks")
        beside = BesideConstant.of(judged.predictions, metric)
        if not beside.is_unbeatable and not math.isnan(beside.constant_score):
            notes.append(constant_clause(model, beside))
        rows.append((title(name), figure(name, figures[name]), "; ".join(notes)))
    yield from table(rows, left=3)
    if figures.get("turned_away"):
        yield f"Turned away {shares(figures['turned_away'])}."
    if words:
        yield from ("", *_class_lines(figures["classes"], words), *_confusion_lines(figures, words))


def _class_lines(classes: list[dict[str, Any]], words: list[str]) -> Iterator[str]:
    places, names = list(range(len(words))), ("precision", "recall", "f1")
    if len(places) > _CLASSES_SHOWN:
        yield f"The {_CLASSES_SHOWN} classes of least F1; --json has all {len(places):,}."
        places = sorted(places, key=lambda k: classes[k]["f1"] if classes[k]["rows"] else 2)[
            :_CLASSES_SHOWN
        ]
    rows = [
        (words[k], *(figure(name, classes[k][name]) for name in names), f"{classes[k]['rows']:,}")
        for k in places
    ]
    yield from table([("class", *map(title, names), "rows"), *rows])


def _confusion_lines(figures: dict[str, Any], words: list[str]) -> Iterator[str]:
    cells = [
        (count, true, answer)
        for true, row in enumerate(figures["confusion"])
        for answer, count in enumerate(row)
        if count and true != answer
    ]
    if cells:
        yield from ("", "The commonest confusions:")
    for count, true, answer in sorted(cells, key=lambda cell: -cell[0])[:_CONFUSIONS_SHOWN]:
        share = count / sum(figures["confusion"][true])
        size = f"{counted(count, 'row')}, {share:.1%} of the class"
        yield f"  {words[true]} taken for {words[answer]}: {size}"
