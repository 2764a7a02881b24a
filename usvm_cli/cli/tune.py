"""The `usvm tune` command, which searches for the best settings and saves that model."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from usvm_cli import settings
from usvm_cli.cli import options
from usvm_cli.cli.metric_text import NO_VALUE, format_difference, format_metric, metric_title
from usvm_cli.cli.report import Report, table
from usvm_cli.cli.request import Request
from usvm_cli.cli.sections import SectionedCommand
from usvm_cli.errors import AmountsError, InputError, as_flag, format_settings, printable
from usvm_cli.words import counted

if TYPE_CHECKING:
    from usvm_cli.data import Dataset
    from usvm_cli.model import Difference, Metric
    from usvm_cli.studies.candidates import Candidate
    from usvm_cli.studies.grids import Grid
    from usvm_cli.studies.search import Search

# In --grid universum=..., this word stands for training without a universum.
_NO_UNIVERSUM = "none"

# Varying these settings would either change which rows are scored, or change no score.
_NOT_SEARCHABLE = {
    "universum_label",
    "three_way",
    "reject",
    "probability",
    "positive",
    "seed",
    *settings.Resources.__struct_fields__,
}

# At most this many of the best candidates are printed, and as many of the failures.
_CANDIDATES_SHOWN = 5


@click.command(
    cls=SectionedCommand, short_help="Search for the best settings, and save that model."
)
@options.reporting
@options.training_inputs()
@click.option(
    "--grid",
    "axes",
    metavar="KEY=V1,V2,...",
    multiple=True,
    help="Try each of these values for the setting KEY, such as cost=1,10. For the key universum, "
    "the values are files, or none. Can be repeated, and every combination is then tried.  "
    "[default: a search that suits the data]",
)
@options.folds
@options.metric(
    "Rank the candidates by this metric.",
    default="one that suits the model, and that a constant prediction cannot win",
)
@options.switch(
    "--exhaustive",
    meaning="Score every candidate on every fold of all the rows, even one that is clearly worse "
    "on the first fold, and however many the rows.",
)
@options.model_output
@options.picture("a heat map of the candidates' scores")
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run the search on the workers of the Dask scheduler at this address.",
)
def tune(
    request: Request,
    axes: tuple[str, ...],
    folds: int | None,
    metric: str | None,
    exhaustive: bool,
    output: str,
    picture: str | None,
    scheduler: str | None,
    report: Report,
) -> None:
    """Search for the settings that predict DATA best, then train that model on all the rows and
    save it.

    With no settings given, it tries the linear, Laplace and RBF kernels, with their costs, class
    weights and learnt column weights. Any setting that you give stays fixed.

    Each candidate is scored by cross-validation: the rows are split into folds, and each fold is
    predicted by a model that was trained on the others.

    \b
    Examples:
      usvm tune flowers.csv --label species
      usvm tune digits.txt --grid cost=1,10 --grid universum=blanks.txt,none
    """
    from usvm_cli.cli import constant
    from usvm_cli.cli.reproduction import train_command
    from usvm_cli.cli.summary import summarise
    from usvm_cli.files import model_writer, pictures
    from usvm_cli.runtime import Job
    from usvm_cli.studies import tuning
    from usvm_cli.studies.search import Options

    grid = _parse_grid(axes, request)
    _refuse_mixed_tasks(grid, request)
    pictures.check(picture)
    input_paths = [*request.input_paths, *grid.get("universum", [])]
    options.check_outputs([output, picture], input_paths, report)

    with Job.running(request.resources, report.progress) as job, ExitStack() as stack:
        run_on_cluster = None
        if scheduler:
            from usvm_cli.studies import cluster

            run_on_cluster = stack.enter_context(cluster.connected(scheduler))
            report.notice(f"Searching on the workers of {scheduler}.")
        wants_logarithm = request.specified.get("target_transform") in ("log", "log1p")
        if wants_logarithm and _leaves_model(request, grid):
            request = _for_regression(request, report)
        try:
            datasets = _read_datasets(request, grid, report)
        except AmountsError:
            can_read_again = all(os.path.isfile(path) for path in request.input_paths)
            if not (_leaves_model(request, grid) and can_read_again):
                raise
            request = _for_regression(request, report)
            datasets = _read_datasets(request, grid, report)
        with report.timing("fit"):
            requested = request.requested_for(next(iter(datasets.values())))
            fixed = [name for name, value in request.specified.items() if value != "auto"]
            search_options = Options(grid, fixed, folds, metric, exhaustive, run_on_cluster)
            tuned = tuning.tune(datasets, requested, search_options, job)
            search, trained, sample_rows, has_all_rows = tuned
            estimate = search.estimate
        report.warn(tuned.warnings)
        refit_result, refit_lines = summarise(trained, request.column_descriptions, report)
        with report.timing("write"):
            if picture:
                from usvm_cli.plots.search import draw_search

                pictures.write(draw_search(search), picture)
            model_writer.write(trained.model, output)

    failures = _failure_results(search)
    for failure in failures[:_CANDIDATES_SHOWN]:
        report.warning(f"{_format_settings(failure['settings'])} failed: {failure['error']}")
    if search.is_useless:
        report.warning(constant.no_better_warning(trained.model, estimate, is_tuned=True))
    positive = None
    if search.metric.is_about_a_class:
        positive = trained.model.target.positive_label(search.metric.positive or 0)

    folds, best_plain, best_linear = search.fold_count, search.best_plain, search.best_linear
    command = train_command(request, search.ranking[0], trained.model, output)
    gain = search.gain
    result = {
        "best": search.ranking[0].point | refit_result["settings"],
        "score": estimate.score,
        "constant": {search.metric.name: estimate.constant_score},
        "metric": search.metric.name,
        "positive": positive,
        "plain": _candidate_result(best_plain, folds) if best_plain else None,
        "linear": _candidate_result(best_linear, folds) if best_linear else None,
        "sample_rows": sample_rows,
        "command": command,
        "gain": gain._asdict() | {"verdict": gain.verdict(search.metric)} if gain else None,
        "trials": [
            _candidate_result(candidate, folds) for candidate in search.ranking + search.dropped
        ],
        "failed": failures,
        "refit": refit_result,
        "seconds": report.seconds,
    }
    lines = [
        *_ranking_lines(search, sample_rows, positive),
        f"On new rows, expect {constant.describe_comparison(trained.model, estimate)}"
        f"{_describe_linear(search)}.",
        "",
        *refit_lines,
        f"Searched and fitted in {report.seconds['fit']:.2f} s, and written to {output}.",
        "To train the same model again:" if has_all_rows else "To train it on all the rows:",
        f"  {command}",
    ]
    report.result(result, lines)


def _parse_grid(axes: tuple[str, ...], request: Request) -> Grid:
    """Return the distinct values to try for each key, from the texts of the --grid options."""
    grid: Grid = {}
    for axis in axes:
        key, _, values_text = axis.partition("=")
        name = settings.canonical_name(key, ("universum",))
        words = [word.strip() for word in values_text.split(",")]
        if not all(words):
            raise InputError(f'--grid takes KEY=V1,V2,..., not "{axis}".')
        if name in _NOT_SEARCHABLE:
            raise InputError(f"{name} cannot be searched; give it as [[{name}]].")
        if name in request.on_command_line:
            raise InputError(f"[[{name}]] would have no effect: --grid searches it.")
        values = grid.setdefault(name, [])
        for word in words:
            if name == "universum":
                value = word
            else:
                value = settings.parse_allowing_words(name, word, f"--grid {name}")
            if value not in values:
                values.append(value)
    return grid


def _refuse_mixed_tasks(grid: Grid, request: Request) -> None:
    """Refuse a grid whose candidates would need DATA to be read in different ways."""
    from usvm_cli.formulations import formulation_of

    requested = request.requested
    is_classifier = formulation_of(requested.outline).classifies
    for model in grid.get("model", []):
        if not is_classifier or not formulation_of(requested.but(model=model).outline).classifies:
            raise InputError("only classifiers can be searched together; give one [[model]].")
    if "kernel" in grid and "precomputed" in (*grid["kernel"], requested["kernel"]):
        raise InputError("a precomputed kernel cannot be searched; give it as [[kernel]].")


def _leaves_model(request: Request, grid: Grid) -> bool:
    """Return whether the user left it to `tune` to choose the model."""
    return "model" not in request.specified and "model" not in grid


def _for_regression(request: Request, report: Report) -> Request:
    report.notice("The labels are amounts, so the model is SVR.")
    return replace(request, specified=request.specified | {"model": "svr"}).for_model("svr")


def _read_datasets(request: Request, grid: Grid, report: Report) -> dict[str | None, Dataset]:
    """Return a data set for each universum in the grid, and check the grid against them.

    If the grid does not vary the universum, there is one data set, under the key None.
    """
    from usvm_cli.studies import grids
    from usvm_cli.studies.kernel_points import KERNELS

    points = grids.points_of(grid)
    if not grid and request.requested.leaves_open("kernel"):
        points = [{"kernel": kernel} for kernel in KERNELS]
    candidates = [grids.requested_at(point, request.requested) for point in points]
    universum_choices: dict[str | None, list[str]] = {}
    for name in grid.get("universum", []):
        universum_choices[name] = [] if name == _NO_UNIVERSUM else [name]
    if len(universum_choices) > 1 and request.requested.outline.abstains:
        raise InputError(
            "with [[reject]] or [[three_way]] a universum's own rows are scored, so the easiest "
            "universum would win; give them all with [[universum]], or judge each on one test file."
        )
    if not universum_choices:
        universum_choices[None] = list(request.universum_paths)
    request = replace(request, on_command_line=request.on_command_line.union(grid))
    datasets = request.needing_labels().read_each(
        report, candidates, list(universum_choices.values())
    )
    return dict(zip(universum_choices, datasets, strict=True))


def _candidate_result(candidate: Candidate, folds: int) -> dict[str, Any]:
    """Return a candidate's entry in the JSON result."""
    return {
        "settings": candidate.description,
        "score": candidate.score,
        "deviation": candidate.deviation,
        "folds": 1 if candidate.dropped else folds,
    }


def _failure_results(search: Search) -> list[dict[str, Any]]:
    """Return the JSON result's entry for each candidate that could not be trained."""
    return [
        {
            "settings": candidate.description,
            "error": format_settings(candidate.failure.message, as_flag),
        }
        for candidate in search.failed
        if candidate.failure
    ]


def _format_settings(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={settings.format_value(value)}" for name, value in values.items())


def _describe_linear(search: Search) -> str:
    """Return the end of a sentence that gives the best linear model's score, unless it won.

    It loses the same allowance for luck as the winner's, so that the two can be compared.
    """
    linear = search.best_linear
    if linear is None or linear is search.ranking[0]:
        return ""
    score = format_metric(search.metric.name, linear.score - search.optimism)
    return f" and the best linear model {score}"


def _ranking_lines(search: Search, sample_rows: int | None, positive: Any) -> Iterator[str]:
    """Yield the table of the best candidates, and the sentences that explain it."""
    best = search.ranking[:_CANDIDATES_SHOWN]
    shown = {str(rank): candidate for rank, candidate in enumerate(best, start=1)}
    if search.best_linear and search.best_linear not in best:
        shown["best linear"] = search.best_linear
    if search.best_plain and search.gain:
        shown["best plain SVM"] = search.best_plain

    title = f"{counted(len(search.ranking), 'candidate')}, each scored on {search.fold_count} folds"
    if sample_rows:
        title += f" of a sample of {sample_rows:,} rows"
    if search.dropped:
        title += f"; the first fold ruled out {len(search.dropped):,} more"
    if search.failed:
        title += f"; {len(search.failed):,} more failed"
    yield f"{title}:"
    yield from _candidate_table(shown, search.metric)

    if len(best) > 1 and search.metric.loss(best[1].score) < search.metric.loss(best[0].score):
        yield "The first is preferred, since no other is clearly better."
    if any(candidate.trial.cost_multiplier for candidate in shown.values()):
        yield "A/u is a unit of universum cost: the sum A of the plain SVM's dual multipliers,"
        yield "divided by the number u of universum rows."
    if positive is not None:
        yield f"The {metric_title(search.metric.name)} is that of class {printable(str(positive))}."
    if search.gain:
        yield _describe_gain(search.gain, search.metric)


def _candidate_table(candidates: dict[str, Candidate], metric: Metric) -> list[str]:
    """Return a table of the candidates' settings and scores. Each key names a row."""
    names = dict.fromkeys(
        name for candidate in candidates.values() for name in candidate.description
    )
    is_in_target_units = metric.is_loss and not metric.class_count
    score_format = ".5g" if is_in_target_units else ".4f"
    rows = [["rank", *names, metric.name, "deviation"]]
    for rank, candidate in candidates.items():
        values = [
            settings.format_value(candidate.description.get(name, NO_VALUE)) for name in names
        ]
        score = format(candidate.score, score_format)
        deviation = format(candidate.deviation, score_format)
        rows.append([rank, *values, score, deviation])
    return table(rows)


def _describe_gain(gain: Difference, metric: Metric) -> str:
    """Return a sentence that compares the winning candidate with the best plain SVM."""
    difference = format_difference(metric.name, gain)
    verdict = gain.verdict(metric)
    if verdict == "better":
        return f"The winner beat the plain SVM by {difference}."
    if verdict == "worse":
        return f"The plain SVM did better: the winner differs by {difference}. See --model svm."
    if gain.difference:
        return f"The plain SVM did as well, to within chance: the winner differs by {difference}."
    return "The plain SVM did as well."
