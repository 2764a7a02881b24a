from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from usvm_cli.cli import options
from usvm_cli.cli.figures import difference, figure, title
from usvm_cli.cli.report import Report, counted, shares, table
from usvm_cli.errors import InputError, printable
from usvm_cli.files import streams
from usvm_cli.files.source import Source

if TYPE_CHECKING:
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
@options.metric("What to hold against the baseline's", "accuracy; for ranks, mae; for SVR, rmse")
@click.option(
    "--positive",
    metavar="LABEL",
    help="The class that precision, recall and F1 are about.  [default: the model's]",
)
@options.picture("the confusions and the curves")
@options.label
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
    from usvm_cli.files import answerable, model_reader, pictures
    from usvm_cli.runtime import parallel
    from usvm_cli.studies.judging import Judged, Requirement

    requirements, source = (
        list(map(Requirement.parse, required)),
        Source(data, label, index_shift=index_shift),
    )
    if metric and not baseline:
        raise InputError("--metric would have no effect: it belongs to --baseline. See --require.")
    if baseline and data == streams.STANDARD:
        raise InputError("with --baseline each model reads DATA, so it must be a file.")
    pictures.check(picture)
    options.check_outputs([picture], [model_path, *source.paths, *filter(None, [baseline])], report)

    def judge(path: str, positive: str | None) -> Judged:
        model = model_reader.read(path)
        rows = answerable.read_for_answers(model.schema, source, report.notice)
        with streams.blaming(path):
            return Judged(model, rows, positive)

    with parallel.threads(settings.parse("threads", threads)):
        judged = judge(model_path, positive)
        report.warn(judged.warnings)
        figures = _figures(judged)
        figures["requirements"] = [
            {"requirement": str(one), "value": value, "passed": one.holds(value)}
            for one in requirements
            for value in [judged.decisive(one.metric)]
        ]
        lines = [*_lines(judged, figures)]
        gates = [
            (one["requirement"], f"{one['value']:.6g}", one["passed"])
            for one in figures["requirements"]
        ]
        if baseline:
            own = judged.metric(metric)
            about = judged.model.labels.words[own.positive or 0] if own.is_about_a_class else None
            old = judge(baseline, about)
            theirs, found = judged.against(old, own.name)
            report.warn(f"{baseline}: {one}" for one in old.warnings if one not in judged.warnings)
            verdict = found.verdict(own)
            figures["baseline"] = {
                "metric": own.name,
                "value": theirs,
                **found._asdict(),
                "verdict": verdict,
            }
            gates.append(
                (
                    f"{title(own.name)} against {baseline}",
                    f"{difference(own.name, found)}: {verdict}",
                    verdict != "worse",
                )
            )
        if picture:
            from usvm_cli.plots.judgement import draw_judgement

            pictures.write(draw_judgement(judged), picture)

    failed = [f"{name} ({value})" for name, value, passed in gates if not passed]
    verdicts = [("ok" if passed else "FAILED", name, value) for name, value, passed in gates]
    report.result(
        figures | {"passed": not failed}, [*lines, *([""] * bool(gates)), *table(verdicts, left=3)]
    )
    if failed:
        report.failure = f"{'; '.join(failed)}."


def _figures(judged: Judged) -> dict[str, Any]:
    labels, place = judged.model.labels, judged.positive
    names = [name for name in judged.metrics if name != "mae" or name in judged.figures]
    own = {"positive": None if place is None else labels.shown[place], "classes": judged.by_class()}
    measured = {name: judged.measure(name) for name in names}
    return (
        {"confusion": None, "baseline": None}
        | judged.figures
        | measured
        | own
        | {"warnings": judged.warnings}
    )


def _lines(judged: Judged, figures: dict[str, Any]) -> Iterator[str]:
    model, words = judged.model, list(map(printable, judged.model.labels.words))
    yield f"{model.description}; on {counted(figures['scored_rows'], 'row')}"
    about = (
        "mean of the classes" if judged.positive is None else f"of class {words[judged.positive]}"
    )
    notes = dict.fromkeys(("precision", "recall", "f1", "average_precision"), about)
    if words:
        commonest = max(range(len(words)), key=lambda place: figures["classes"][place]["rows"])
        share = figures["classes"][commonest]["rows"] / figures["scored_rows"]
        notes |= {
            "accuracy": f"always answering {words[commonest]} gets {share:.2%}",
            "mae": "in ranks",
        }
    names = [name for name in judged.metrics if name in figures]
    yield ""
    yield from table(
        [(title(name), figure(name, figures[name]), notes.get(name, "")) for name in names], left=3
    )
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
        share = count / figures["classes"][true]["rows"]
        size = f"{counted(count, 'row')}, {share:.1%} of the class"
        yield f"  {words[true]} taken for {words[answer]}: {size}"
