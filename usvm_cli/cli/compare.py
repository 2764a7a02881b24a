"""The `usvm compare` command, which scores several models against the plain SVM."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from usvm_cli import settings
from usvm_cli.cli import options
from usvm_cli.cli.metric_text import NO_VALUE, format_difference, format_metric, metric_title
from usvm_cli.cli.report import Report, table
from usvm_cli.cli.request import Request
from usvm_cli.cli.sections import SectionedCommand
from usvm_cli.errors import InputError
from usvm_cli.files.source import Source

if TYPE_CHECKING:
    from usvm_cli.data import Dataset
    from usvm_cli.formulations import Formulation
    from usvm_cli.studies.equivalence import Equivalence

# The models that are compared when --models is not given.
_DEFAULT_MODELS = "usvm,ksvcr,svorm"

# The heading and the number format of each column of the table that is not a metric.
_OTHER_COLUMNS = {
    "universum_cost": ("universum cost", ".4g"),
    "n_support": ("support vectors", ","),
    "seconds": ("seconds", ".2f"),
}


@click.command(cls=SectionedCommand, short_help="Compare several models with the plain SVM.")
@options.reporting
@options.training_inputs("model")
@click.option(
    "--models",
    metavar="NAMES",
    help='Compare these models, separated by commas. "usvm train --help" describes them under '
    f"--model. The plain SVM, svm, is added to any classifiers.  [default: {_DEFAULT_MODELS}]",
)
@options.file(
    "--test", meaning="Score the models on the rows of this file, not by cross-validation."
)
@options.file(
    "--test-label",
    meaning="If the --test file is a .npy matrix, read its labels from this file, one per line.",
)
@options.test_weights
@options.index_shift("the --test file")
@options.folds
@click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Cross-validate N times, for narrower confidence intervals.  [default: 1]",
)
@options.metric(
    "Compare each model with the plain SVM by this metric.",
    default="the model's usual metric, such as accuracy, or balanced_accuracy with balanced class "
    "weights. With --operating-point it is that metric, but precision for recall=X, and recall "
    "for precision=X",
)
@options.switch(
    "--check",
    meaning="Exit with status 1 if the test of the paper's theorem fails: that is, if svorm and "
    "the matching usvm differ by more than their duality gaps allow.",
)
@options.picture("the models")
def compare(
    request: Request,
    models: str | None,
    test: str | None,
    test_label: str | None,
    test_weights: str | None,
    index_shift: int | None,
    folds: int | None,
    repeats: int | None,
    metric: str | None,
    check: bool,
    picture: str | None,
    report: Report,
) -> None:
    """Train several models on DATA, and report whether each is better than the plain SVM, which
    uses no universum. No model is saved.

    With two classes and a universum, also test a theorem from the paper by Gao, Yang and Jing: that
    the ordinal SVM (svorm) and a Universum SVM (usvm) with matching settings find the same
    boundary.

    \b
    Example:
      usvm compare digits.txt -U blanks.txt --test test.txt --check
    """
    from usvm_cli.files import pictures
    from usvm_cli.formulations import formulation_for
    from usvm_cli.runtime import Job
    from usvm_cli.studies import comparison
    from usvm_cli.studies.equivalence import check_equivalence

    if test and (folds or repeats):
        raise InputError(
            f"--test and {'--folds' if folds else '--repeats'} are two ways to score; choose one."
        )
    folds = folds or options.DEFAULT_FOLDS
    repeats = repeats or 1
    test_source = _test_source(request.source, test, test_label, test_weights, index_shift)
    names = _parse_models(models or _DEFAULT_MODELS, request)
    if models:
        request = replace(request, on_command_line=request.on_command_line | {"model"})
    request = request.for_model(names[0])
    pictures.check(picture)
    test_paths = test_source.paths if test_source else []
    options.check_outputs([picture], [*request.input_paths, *test_paths], report)

    with Job.running(request.resources, report.progress) as job:
        data = request.read(report, list(comparison.variants(request.requested, names).values()))
        requested = request.requested_for(data)
        variants = comparison.variants(requested, names)
        formulation = formulation_for(data, requested.outline)
        theorem_applies = formulation.classes == 2 and formulation.has_universum
        if check and not theorem_applies:
            raise InputError(
                "--check would have no effect: the equivalence needs two classes and a universum."
            )
        scoring: Dataset | tuple[int, int] = (folds, repeats)
        if test_source:
            scoring = _read_test_rows(test_source, data, formulation, request, report)
        entries, deciding_metric, constant_scores, warnings = comparison.compare(
            data, variants, scoring, metric, job
        )
        report.warn(warnings)
        equivalence = None
        if theorem_applies:
            equivalence = check_equivalence(data, requested, job.named("equivalence"))
        if picture:
            from usvm_cli.plots.models import draw_models, omissions

            report.warn(omissions(entries[names[0]].model, data))
            pictures.write(draw_models([entry.model for entry in entries.values()], data), picture)

    results = {name: entry.results for name, entry in entries.items()}
    lines = [*_results_table(results, constant_scores), _describe_scoring(test, folds, repeats)]
    if formulation.classifies:
        lines.append(f"Agreement is how often a model predicts the same as {names[0]}.")
    if deciding_metric and len(results) > 1:
        lines += ["", *_verdict_lines(results, deciding_metric.name)]
    if equivalence is not None:
        lines += ["", *_equivalence_lines(equivalence)]
    elif len(data.classes) == 2:
        lines.append("With two classes and no universum, every model is the plain SVM.")
    json_result = {
        "models": results,
        "constant": constant_scores,
        "metric": deciding_metric.name if deciding_metric else None,
        "equivalence": equivalence,
    }
    report.result(json_result, lines)
    if check and equivalence is not None and not equivalence.holds:
        report.failure = (
            "SVORM and its matching U-SVM differ by more than their certificates allow."
        )


def _test_source(
    data: Source, path: str | None, label: str | None, weights: str | None, index_shift: int | None
) -> Source | None:
    """Return the --test file with its options. Without one, refuse them and return None."""
    if path:
        return data.written_alike(path)._replace(
            label=label, weights=weights, index_shift=index_shift
        )
    test_options = {"test_label": label, "test_weights": weights, "index_shift": index_shift}
    for name, value in test_options.items():
        if value is not None:
            raise InputError(f"[[{name}]] would have no effect without --test.")
    return None


def _parse_models(text: str, request: Request) -> list[str]:
    """Return the names in --models, and refuse models that cannot be compared with each other."""
    from usvm_cli.formulations import formulation_of

    names = [settings.parse("model", name, "--models") for name in text.split(",")]
    if len(set(names)) > 1:
        for name in names:
            if not formulation_of(request.requested.but(model=name).outline).classifies:
                raise InputError(
                    "svr and one-class are not classifiers, so they cannot be compared with other "
                    "models; name one alone in --models."
                )
    return names


def _read_test_rows(
    source: Source, data: Dataset, formulation: Formulation, request: Request, report: Report
) -> Dataset:
    """Read the --test file as a model that is trained on `data` would read it."""
    from usvm_cli import training
    from usvm_cli.loading import prediction_rows

    schema = training.schema_of(data, formulation.settings)
    rows = prediction_rows.read_whole(
        schema, source, report.warning, weights_column=request.source.weights
    )
    if data.weights is not None and rows.weights is None:
        report.warning(
            "the training rows have weights and the test rows have none, so each test row counts "
            "once; see --test-weights."
        )
    return rows


def _describe_scoring(test_path: str | None, folds: int, repeats: int) -> str:
    if test_path:
        return f"Scored on {test_path}."
    if repeats > 1:
        return f"Scored by {folds}-fold cross-validation, repeated {repeats} times."
    return f"Scored by {folds}-fold cross-validation."


def _results_table(
    results: dict[str, dict[str, Any]], constant_scores: dict[str, float]
) -> list[str]:
    """Return a table with a row for each model, and one for the best constant prediction."""

    def heading(key: str) -> str:
        return _OTHER_COLUMNS[key][0] if key in _OTHER_COLUMNS else metric_title(key)

    def cell(model: str, key: str) -> str:
        if model == settings.PLAIN and key == "universum_cost":
            return NO_VALUE
        value = results[model][key]
        if key in _OTHER_COLUMNS:
            return format(value, _OTHER_COLUMNS[key][1])
        return format_metric(key, value)

    # The plain SVM's keys make the columns, since the other models' include their verdicts.
    keys = list(results.get(settings.PLAIN) or next(iter(results.values())))
    rows = [["model", *map(heading, keys)]]
    for model in results:
        rows.append([model, *(cell(model, key) for key in keys)])
    if constant_scores:
        rows.append(["a constant", *(format_metric(key, constant_scores.get(key)) for key in keys)])
    return table(rows)


def _verdict_lines(results: dict[str, dict[str, Any]], metric: str) -> list[str]:
    """Return a titled table of how each model differs from the plain SVM."""
    from usvm_cli.model import Difference

    rows = []
    for model, result in results.items():
        if model != settings.PLAIN:
            difference = Difference(result["difference"], result["low"], result["high"])
            rows.append((f"  {model}", format_difference(metric, difference), result["verdict"]))
    return [f"Difference in {metric_title(metric)} from the plain SVM:", *table(rows, left=3)]


def _equivalence_lines(equivalence: Equivalence) -> Iterator[str]:
    """Yield the outcome of the test that SVORM and a matching U-SVM find one hyperplane."""

    def format_costs(cost: float, universum_cost: float) -> str:
        return f"cost {cost:.6g}, universum cost {universum_cost:.6g}"

    def format_with_bound(value: float, bound: float) -> str:
        return f"{value:.1e} (the certificates allow {bound:.1e})"

    verdict = "they agree" if equivalence.holds else "THEY DIFFER"
    yield f"SVORM against its matching U-SVM (the paper's Theorem 7, corrected): {verdict}."

    svorm_costs = format_costs(equivalence.svorm_cost, equivalence.svorm_universum_cost)
    usvm_costs = format_costs(equivalence.cost, equivalence.universum_cost)
    angle = equivalence.angle_degrees
    distance = format_with_bound(equivalence.distance, equivalence.distance_allowed)
    excess = format_with_bound(equivalence.excess, equivalence.excess_allowed)
    facts = [
        ("SVORM", f"{svorm_costs}; thresholds {equivalence.threshold_distance:.6g} apart"),
        ("U-SVM", f"{usvm_costs}, epsilon {equivalence.epsilon:.6g}"),
        (
            "angle between weights",
            "none, since w is 0" if angle is None else f"{angle:.2g} degrees",
        ),
        ("distance between weights", distance),
        ("excess of the objective", excess),
        ("largest score difference", f"{equivalence.largest_score_difference:.1e}"),
    ]
    for line in table(facts, left=2):
        yield f"  {line}"

    ksvcr_difference = equivalence.ksvcr_score_difference
    if ksvcr_difference is None:
        yield "K-SVCR is not tested: the thresholds meet, so epsilon is 1, which it does not allow."
    else:
        yield f"K-SVCR's scores differ from the U-SVM's by {ksvcr_difference:.1e}. This is not a"
        yield "separate test, since with these settings they solve the same problem (Theorem 6)."
