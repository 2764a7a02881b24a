from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from usvm_cli import settings
from usvm_cli.cli import options
from usvm_cli.cli.figures import difference, title
from usvm_cli.cli.report import Report, counted, table
from usvm_cli.cli.request import Request
from usvm_cli.cli.sections import Sectioned
from usvm_cli.errors import InputError, as_flag, format_settings, printable

if TYPE_CHECKING:
    from usvm_cli.data import Dataset
    from usvm_cli.studies.candidates import Candidate
    from usvm_cli.studies.grids import Grid
    from usvm_cli.studies.tuning import Search

_NO_UNIVERSUM = "none"
# These would change which rows are scored, or change nothing that is scored.
_NOT_SEARCHABLE = {"universum_label", "three_way", "reject", "probability", "positive", "seed"}
_NOT_SEARCHABLE.update(settings.Resources.__struct_fields__)
_SHOWN = 5


@click.command(cls=Sectioned)
@options.reporting
@options.training_inputs()
@click.option(
    "--grid",
    "axes",
    metavar="KEY=V1,V2,...",
    multiple=True,
    help="Values to try for a setting, or files (and none) for universum. "
    "Repeatable.  [default: one that suits the kernel and the data]",
)
@options.folds
@options.metric("What to judge by", "one that suits the model and that no constant can win")
@options.switch(
    "--exhaustive", meaning="Take every point through every fold, even if the first rules it out."
)
@options.model_output
@options.picture("a heat map")
@click.option(
    "--scheduler", metavar="ADDRESS", help="Run the search on this Dask scheduler's workers."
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
    """Search settings by cross-validation, and save the best model.

    \b
    Example:
      usvm tune digits.txt -t rbf --grid cost=1,10 --grid universum=threes.txt,sixes.txt
    """
    from usvm_cli.cli import constant
    from usvm_cli.cli.summary import summarise
    from usvm_cli.files import model_writer, pictures
    from usvm_cli.runtime import Job
    from usvm_cli.studies import tuning

    grid = _parse_grid(axes, request)
    _refuse_mixed_tasks(grid, request)
    pictures.check(picture)
    options.check_outputs([output, picture], [*request.inputs, *grid.get("universum", [])], report)
    with Job.running(request.resources, report.progress) as job, ExitStack() as stack:
        run = None
        if scheduler:
            from usvm_cli.studies import cluster

            run = stack.enter_context(cluster.connected(scheduler))
            report.notice(f"Searching on the workers of {scheduler}.")
        datasets = _read(request, grid, report)
        with report.timing("fit"):
            data = next(iter(datasets.values()))
            chosen = request.requested_for(data)
            search = tuning.Search(datasets, chosen, folds or 5, metric, job, run, not exhaustive)
            trained = search.run(grid, request.given).refit()
            estimate = search.estimate
        refit, lines = summarise(trained, request.fates, report)
        with report.timing("write"):
            if picture:
                from usvm_cli.plots.search import draw_search

                pictures.write(draw_search(search), picture)
            model_writer.write(trained.model, output)

    failed: list[dict[str, Any]] = [
        {"settings": one.description, "error": format_settings(one.failure.message, as_flag)}
        for one in search.failed
        if one.failure
    ]
    report.warn(
        f"{_spelt_point(one['settings'])} failed: {one['error']}" for one in failed[:_SHOWN]
    )
    if search.is_useless:
        report.warning(constant.no_better_warning(trained.model, estimate, "cross-validated, "))
    best, place, gain = search.ranking[0], search.metric.positive or 0, search.gain
    positive = (
        trained.model.target.positive_label(place) if search.metric.is_about_a_class else None
    )

    def described(one: Candidate) -> dict[str, Any]:
        scores = {"score": one.score, "deviation": one.deviation}
        return {"settings": one.description, **scores, "folds": 1 if one.dropped else folds or 5}

    figures = {
        "best": best.point | refit["settings"],
        "score": estimate.score,
        "constant": {search.metric.name: estimate.constant_score},
        "metric": search.metric.name,
        "positive": positive,
        "plain": search.best_plain and described(search.best_plain),
        "gain": gain and gain._asdict() | {"verdict": gain.verdict(search.metric)},
        "trials": list(map(described, search.ranking + search.dropped)),
        "failed": failed,
        "refit": refit,
        "seconds": report.seconds,
    }
    ending = f"Searched and fitted in {report.seconds['fit']:.2f} s, and written to {output}."
    expected = f"On new rows, expect {constant.sentence(trained.model, estimate)}."
    report.result(figures, [*_ranking(search, folds or 5, positive), expected, "", *lines, ending])


def _parse_grid(axes: tuple[str, ...], request: Request) -> Grid:
    grid: Grid = {}
    for axis in axes:
        key, _, listed = axis.partition("=")
        name = settings.canonical_name(key, ("universum",))
        words = [word.strip() for word in listed.split(",")]
        if not all(words):
            raise InputError(f'--grid takes KEY=V1,V2,..., not "{axis}".')
        if name in _NOT_SEARCHABLE:
            raise InputError(f"{name} cannot be searched; give it as [[{name}]].")
        if name in request.typed:
            raise InputError(f"[[{name}]] would have no effect: --grid searches it.")
        values = grid.setdefault(name, [])
        for word in words:
            value = (
                word
                if name == "universum"
                else settings.parse_allowing_words(name, word, f"--grid {name}")
            )
            if value not in values:
                values.append(value)
    return grid


def _refuse_mixed_tasks(grid: Grid, request: Request) -> None:
    """These decide how DATA is read, so they cannot vary."""
    from usvm_cli.formulations import formulation_of

    own = formulation_of(request.requested.outline)
    for model in grid.get("model", []):
        if not (
            own.classifies and formulation_of(request.requested.but(model=model).outline).classifies
        ):
            raise InputError("only classifiers can be searched together; give one [[model]].")
    if "kernel" in grid and "precomputed" in (*grid["kernel"], request.requested["kernel"]):
        raise InputError("a precomputed kernel cannot be searched; give it as [[kernel]].")


def _read(request: Request, grid: Grid, report: Report) -> dict[str | None, Dataset]:
    """One data set for each universum of the grid, with the grid checked against them."""
    from usvm_cli.studies import grids

    candidates = [grids.requested_at(point, request.requested) for point in grids.points_of(grid)]
    universa = {name: [] if name == _NO_UNIVERSUM else [name] for name in grid.get("universum", [])}
    if len(universa) > 1 and request.requested.outline.abstains:
        raise InputError(
            "with [[reject]] or [[three_way]] a universum's own rows are scored, so the easiest "
            "universum would win; give them all with [[universum]], or judge each on one test file."
        )
    named = universa or {None: list(request.universum)}
    request = replace(request, typed=request.typed.union(grid)).needing_labels()
    return dict(zip(named, request.read_each(report, candidates, [*named.values()]), strict=True))


def _spelt_point(point: dict[str, Any]) -> str:
    return ", ".join(f"{name}={settings.format_value(value)}" for name, value in point.items())


def _ranking(search: Search, folds: int, positive: Any) -> Iterator[str]:
    shown = {str(rank): one for rank, one in enumerate(search.ranking[:_SHOWN], start=1)}
    if search.best_plain and search.gain:
        shown["best plain SVM"] = search.best_plain
    keys = list({key: None for candidate in shown.values() for key in candidate.description})
    form = ".4f" if search.metric.class_count or not search.metric.is_loss else ".5g"
    rows = [["rank", *keys, search.metric.name, "deviation"]]
    for rank, candidate in shown.items():
        cells = [settings.format_value(candidate.description.get(key, "-")) for key in keys]
        rows.append(
            [rank, *cells, *(f"{one:{form}}" for one in (candidate.score, candidate.deviation))]
        )
    failed = f"; {len(search.failed):,} more failed" if search.failed else ""
    dropped = f"; the first fold ruled out {len(search.dropped):,} more" * bool(search.dropped)
    yield f"{counted(len(search.ranking), 'candidate')}, each over {folds} folds{dropped}{failed}:"
    yield from table(rows)
    if positive is not None:
        yield f"The {title(search.metric.name)} is that of class {printable(str(positive))}."
    if gain := search.gain:
        by = difference(search.metric.name, gain)
        if gain.verdict(search.metric) == "better":
            yield f"The winner beat the plain SVM by {by}."
        elif gain.verdict(search.metric) == "worse":
            yield f"The plain SVM did better: the winner differs by {by}. See --model svm."
        else:
            yield "The plain SVM did as well" + (
                f", to within chance: the winner differs by {by}." if gain.difference else "."
            )
    if any(candidate.trial.cost_multiplier for candidate in shown.values()):
        yield "A/u is the sum of the plain SVM's multipliers over the number of universum rows."
