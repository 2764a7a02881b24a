"""The `usvm evaluate` command, which reports a model's metrics and applies pass-or-fail checks."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from usvm_cli.cli import options, row_options
from usvm_cli.cli.metric_text import format_difference, format_metric, metric_title
from usvm_cli.cli.report import Report, describe_rejections, table
from usvm_cli.errors import InputError, printable, quote
from usvm_cli.files import streams
from usvm_cli.files.source import Source
from usvm_cli.words import counted

if TYPE_CHECKING:
    from usvm_cli.features import Census
    from usvm_cli.model import Model
    from usvm_cli.studies.judging import Evaluation, Requirement

# The table of classes is shortened to this many rows. The JSON result has them all.
_CLASSES_SHOWN = 30

# At most this many kinds of confusion between two classes are listed.
_CONFUSIONS_SHOWN = 5

# The metrics that each class has a value of.
_CLASS_METRICS = ("precision", "recall", "f1")

# A one-class model's rows have this label if they are outliers.
_OUTLIER = -1


class _Gate(NamedTuple):
    """The outcome of one pass-or-fail check, as it is printed."""

    name: str
    value: str
    passed: bool


@click.command(short_help="Measure a model on labelled rows, and pass or fail it.")
@options.reporting
@options.model_input
@click.argument("data", type=options.FILE)
@click.option(
    "--require",
    "requirement_texts",
    metavar="'NAME>=X'",
    multiple=True,
    help="Exit with status 1 unless the metric NAME meets this bound. The comparison may be >=, "
    "<=, > or <, and --metric lists the names. Can be repeated.",
)
@options.file(
    "--baseline",
    metavar="OLD",
    meaning="Exit with status 1 if MODEL is worse than the saved model OLD, by more than chance "
    "would explain.",
)
@options.metric(
    "Compare MODEL with the --baseline model by this metric.",
    default="accuracy; for one-class or balanced class weights, balanced_accuracy; for ordered "
    "classes, mae; for regression, rmse. If either model has an --operating-point, its metric is "
    "used, but recall=X compares precision once both models reach X, and precision=X recall",
)
@click.option(
    "--positive",
    metavar="LABEL",
    help="Measure precision, recall and F1 for this class. For a one-class model, give the label "
    "of the outliers.  [default: the model's positive class]",
)
@options.picture("the results, such as the confusion matrix and the ROC curve,")
@row_options.flags(*row_options.FOR_PREDICTION)
@click.option(
    "--weights",
    metavar="SOURCE",
    help="Weight the rows in the metrics. SOURCE is a column, or a file with one weight for each "
    "row.",
)
@options.index_shift("DATA")
@options.setting("threads")
@options.setting("device")
def evaluate(
    model_path: str,
    data: str,
    requirement_texts: tuple[str, ...],
    baseline: str | None,
    metric: str | None,
    positive: str | None,
    picture: str | None,
    row_flags: dict[str, Any],
    weights: str | None,
    index_shift: int | None,
    threads: str | None,
    device: str | None,
    report: Report,
) -> None:
    """Report how well the saved model MODEL predicts the labelled rows of DATA.

    With --require or --baseline, exit with status 1 if the model is not good enough, which stops a
    script or a CI job.

    \b
    Example:
      usvm evaluate model.json test.txt --require 'recall>=0.9'
    """
    from usvm_cli.cli import constant
    from usvm_cli.cli.census import census_lines
    from usvm_cli.features import Census
    from usvm_cli.files import model_reader, pictures
    from usvm_cli.runtime import predicting
    from usvm_cli.studies.judging import Requirement

    requirements = [Requirement.parse(text) for text in requirement_texts]
    source = Source(data, **row_flags, weights=weights, index_shift=index_shift)
    if metric and not baseline:
        raise InputError(
            "--metric would have no effect without --baseline. To set a bound on a metric, use "
            "--require."
        )
    pictures.check(picture)
    input_paths = [model_path, *source.paths]
    if baseline:
        input_paths.append(baseline)
    options.check_outputs([picture], input_paths, report)

    census = Census()
    rereadable = streams.keeping(data) if baseline else nullcontext()  # Each model reads DATA.
    with predicting(threads, device), rereadable:
        judged = _judge(model_reader.read(model_path), model_path, source, positive, report, census)
        report.warn(judged.warnings)
        main_metric = judged.metric(None)
        report.warn(constant.warnings_if_no_better(judged.model, judged.predictions, main_metric))
        result = _json_result(judged)
        result["columns"] = census.fractions
        gates = []
        for requirement in requirements:
            gate, entry = _check_requirement(judged, requirement)
            gates.append(gate)
            result["requirements"].append(entry)
        if baseline:
            gate, entry = _check_baseline(judged, baseline, source, metric, report)
            gates.append(gate)
            result["baseline"] = entry
        if picture:
            from usvm_cli.plots.judgement import draw_evaluation

            pictures.write(draw_evaluation(judged), picture)

    lines = list(_summary_lines(judged, result))
    if unusual := census_lines(census):
        lines += ["", *unusual]
    if gates:
        verdicts = [("ok" if gate.passed else "FAILED", gate.name, gate.value) for gate in gates]
        lines += ["", *table(verdicts, left=3)]
    failures = [f"{gate.name} ({gate.value})" for gate in gates if not gate.passed]
    report.result(result | {"passed": not failures}, lines)
    if failures:
        report.failure = f"{'; '.join(failures)}."


def _judge(
    model: Model,
    model_path: str,
    source: Source,
    positive: str | None,
    report: Report,
    census: Census | None = None,
) -> Evaluation:
    """Read the rows as this model expects them, and score its predictions."""
    from usvm_cli.loading import prediction_rows
    from usvm_cli.studies.judging import Evaluation
    from usvm_cli.targets import OneClass

    # For a one-class model, --positive is the outliers' label, which decides how labels are read.
    names_outliers = positive is not None and isinstance(model.target, OneClass)
    if names_outliers:
        model = replace(model, target=OneClass(outlier_label=positive))
    rows = prediction_rows.read_whole(model.schema, source, report.warning, census=census)
    if names_outliers and rows.labelled.any() and _OUTLIER not in rows.labels:
        raise InputError(f"--positive names {quote(positive or '')}, and no row has that label.")
    with streams.errors_about(model_path):
        return Evaluation(model, rows, None if names_outliers else positive)


def _check_requirement(
    judged: Evaluation, requirement: Requirement
) -> tuple[_Gate, dict[str, Any]]:
    """Apply one --require, and return its outcome for printing and for the JSON result."""
    value = judged.measure_or_refuse(requirement.metric)
    passed = requirement.holds(value)
    entry = {"requirement": str(requirement), "value": value, "passed": passed}
    return _Gate(str(requirement), f"{value:.6g}", passed), entry


def _check_baseline(
    judged: Evaluation, baseline_path: str, source: Source, metric_name: str | None, report: Report
) -> tuple[_Gate, dict[str, Any]]:
    """Apply --baseline, and return its outcome for printing and for the JSON result."""
    from usvm_cli.files import model_reader
    from usvm_cli.studies.baseline import against_baseline, refuse_another_task

    baseline_model = model_reader.read(baseline_path)
    refuse_another_task(judged.model, baseline_model)
    positive = _positive_for(baseline_model, judged)
    baseline = _judge(baseline_model, baseline_path, source, positive, report)
    for warning in baseline.warnings:
        if warning not in judged.warnings:
            report.warning(f"{baseline_path}: {warning}")

    metric, baseline_value, difference = against_baseline(judged, baseline, metric_name)
    verdict = difference.verdict(metric)
    gate = _Gate(
        name=f"{metric_title(metric.name)} against {baseline_path}",
        value=f"{format_difference(metric.name, difference)}: {verdict}",
        passed=verdict != "worse",
    )
    entry = {"metric": metric.name, "value": baseline_value, "verdict": verdict}
    return gate, entry | difference._asdict()


def _positive_for(baseline: Model, judged: Evaluation) -> str | None:
    """Return the label of the new model's positive class, which the baseline must use too."""
    target = judged.model.target
    if not baseline.target.needs_labels:
        return target.file_fields().get("outlier_label")
    return None if judged.positive is None else target.words[judged.positive]


def _json_result(judged: Evaluation) -> dict[str, Any]:
    """Return the JSON result, with the entries for --require and --baseline still empty."""
    from usvm_cli.model import ConstantComparison

    comparisons = {
        name: ConstantComparison.of(judged.predictions, metric)
        for name, metric in judged.metrics.items()
        if name != "mae" or name in judged.results  # Unordered classes do not report the MAE.
    }
    positive = judged.positive
    return {
        "confusion": None,
        "baseline": None,
        "requirements": [],
        **judged.results,
        **{name: comparison.score for name, comparison in comparisons.items()},
        "constant": {name: comparison.constant_score for name, comparison in comparisons.items()},
        "positive": None if positive is None else judged.model.target.positive_label(positive),
        "classes": judged.by_class(),
    }


def _summary_lines(judged: Evaluation, result: dict[str, Any]) -> Iterator[str]:
    """Yield the table of metrics and, for a classifier, each class's metrics and confusions."""
    class_names = [printable(title) for title in judged.model.target.titles]
    yield f"{judged.model.description}; evaluated on {counted(result['scored_rows'], 'row')}"
    yield ""
    rows = []
    for name in result["constant"]:
        notes = _metric_notes(judged, name, class_names)
        rows.append((metric_title(name), format_metric(name, result[name]), "; ".join(notes)))
    yield from table(rows, left=3)
    if result.get("turned_away"):
        yield f"Rejected {describe_rejections(result['turned_away'])}."
    if class_names:
        yield ""
        yield from _class_lines(result["classes"], class_names)
        yield from _confusion_lines(result["confusion"], class_names)


def _metric_notes(judged: Evaluation, name: str, class_names: list[str]) -> Iterator[str]:
    """Yield phrases that say what a metric covers, and what a constant prediction gets."""
    from usvm_cli.cli.constant import describe_constant_score
    from usvm_cli.model import ConstantComparison

    metric = judged.metric(name)
    if metric.is_about_a_class:
        yield f"of class {class_names[judged.positive or 0]}"
    elif name in _CLASS_METRICS:
        yield "mean of the classes"
    elif name == "average_precision":
        yield "of the rarer class"
    elif name == "mae" and class_names:
        yield "in ranks"
    comparison = ConstantComparison.of(judged.predictions, metric)
    if not comparison.is_unbeatable and not math.isnan(comparison.constant_score):
        yield describe_constant_score(judged.model, comparison)


def _class_lines(classes: list[dict[str, Any]], class_names: list[str]) -> Iterator[str]:
    """Yield a table of each class's metrics, or of the worst classes' if there are many."""

    def f1_with_absent_classes_last(index: int) -> float:
        return classes[index]["f1"] if classes[index]["rows"] else math.inf

    shown = list(range(len(class_names)))
    if len(shown) > _CLASSES_SHOWN:
        yield (
            f"These are the {_CLASSES_SHOWN} classes with the lowest F1; "
            f"--json has all {len(shown):,}."
        )
        shown = sorted(shown, key=f1_with_absent_classes_last)[:_CLASSES_SHOWN]
    rows = [["class", *map(metric_title, _CLASS_METRICS), "rows"]]
    for index in shown:
        values = [format_metric(name, classes[index][name]) for name in _CLASS_METRICS]
        rows.append([class_names[index], *values, f"{classes[index]['rows']:,}"])
    yield from table(rows)


def _confusion_lines(confusion: list[list[int]], class_names: list[str]) -> Iterator[str]:
    """Yield the commonest mistakes, from a matrix of counts with a row for each true class."""
    mistakes = [
        (count, true_class, predicted_class)
        for true_class, counts in enumerate(confusion)
        for predicted_class, count in enumerate(counts)
        if count and true_class != predicted_class
    ]
    if not mistakes:
        return
    yield ""
    yield "The commonest confusions:"
    mistakes.sort(key=lambda mistake: -mistake[0])
    for count, true_class, predicted_class in mistakes[:_CONFUSIONS_SHOWN]:
        fraction = count / sum(confusion[true_class])
        size = f"{counted(count, 'row')}, {fraction:.1%} of the class"
        yield f"  {class_names[true_class]} predicted as {class_names[predicted_class]}: {size}"
