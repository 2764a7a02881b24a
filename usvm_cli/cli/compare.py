from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from usvm_cli import settings
from usvm_cli.cli import options
from usvm_cli.cli.figures import difference, figure, title
from usvm_cli.cli.report import Report, table
from usvm_cli.cli.request import Request
from usvm_cli.cli.sections import Sectioned
from usvm_cli.errors import InputError
from usvm_cli.files.source import Source

if TYPE_CHECKING:
    from usvm_cli.data import Dataset
    from usvm_cli.studies.equivalence import Equivalence

_MODELS = "usvm,ksvcr,svorm"
_COLUMNS = {  # the heading and format of each figure that is no metric
    "universum_cost": ("universum cost", ".4g"),
    "n_support": ("support vectors", ","),
    "seconds": ("seconds", ".2f"),
}


@click.command(cls=Sectioned)
@options.reporting
@options.training_inputs("model")
@click.option(
    "--models",
    metavar="NAMES",
    help=f"The models; the plain SVM is added to classifiers.  [default: {_MODELS}]",
)
@options.file("--test", meaning="Score on these rows, not by cross-validation.")
@options.file("--test-label", meaning="Their labels, if they are a .npy matrix.")
@options.test_weights
@options.index_shift("--test")
@options.folds
@click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Cross-validate this many times, for a narrower interval.  [default: 1]",
)
@options.metric("What to hold against the plain SVM's", "the operating point's, or accuracy")
@options.switch(
    "--check",
    meaning="Exit with 1 if SVORM and its U-SVM differ by more than their certificates allow.",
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
    """Compare models with the plain SVM on DATA, and test the paper's claim that they agree.

    \b
    Example:
      usvm compare digits.txt -U blanks.txt --test test.txt --check
    """
    from usvm_cli import training
    from usvm_cli.files import pictures
    from usvm_cli.formulations import formulation_for, formulation_of
    from usvm_cli.loading import prediction_rows
    from usvm_cli.runtime import Job
    from usvm_cli.studies import comparison
    from usvm_cli.studies.equivalence import check_equivalence

    if test and (folds or repeats):
        raise InputError(
            f"--test and {'--folds' if folds else '--repeats'} are two ways to score; choose one."
        )
    of_test = {"test_label": test_label, "test_weights": test_weights, "index_shift": index_shift}
    for name, value in of_test.items():
        if value is not None and not test:
            raise InputError(f"[[{name}]] would have no effect: it belongs to --test.")
    names = [settings.parse("model", name, "--models") for name in (models or _MODELS).split(",")]
    own = (formulation_of(request.requested.but(model=name).outline) for name in names)
    if len(set(names)) > 1 and not all(one.classifies for one in own):
        raise InputError("svr and one-class answer other questions than the rest; name one alone.")
    if models:
        request = replace(request, typed=request.typed | {"model"})
    request = request.for_model(names[0])
    pictures.check(picture)
    source = (
        Source(test, test_label, weights=test_weights, index_shift=index_shift) if test else None
    )
    options.check_outputs([picture], [*request.inputs, *(source.paths if source else [])], report)
    with Job.running(request.resources, report.progress) as job:
        data = request.read(report, list(comparison.variants(request.requested, names).values()))
        variants = comparison.variants(request.requested_for(data), names)
        formulation = formulation_for(data, request.requested_for(data).outline)
        testable = formulation.classes == 2 and formulation.has_universum
        if check and not testable:
            raise InputError(
                "--check would have no effect: the equivalence needs two classes and a universum."
            )
        schema = training.schema_of(data, formulation.settings)
        scored: Dataset | tuple[int, int] = (folds or 5, repeats or 1)
        if source:
            scored = prediction_rows.read_whole(
                schema, source, report.warning, weights_column=request.source.weights
            )
            if data.weights is not None and scored.weights is None:
                report.warning(
                    "the training rows have weights and the test rows have none, so each test row "
                    "counts once; see --test-weights."
                )
        entries, judge, constant, warnings = comparison.compare(data, variants, scored, metric, job)
        report.warn(warnings)
        equivalence = None
        if testable:
            equivalence = check_equivalence(
                data, request.requested_for(data), job.named("equivalence")
            )
        if picture:
            from usvm_cli.plots.models import draw_models, omissions

            report.warn(omissions(entries[names[0]].model, data))
            pictures.write(draw_models([entry.model for entry in entries.values()], data), picture)

    figures = {name: entry.figures for name, entry in entries.items()}
    scoring = f"on {test}" if test else f"by {folds or 5}-fold cross-validation"
    scoring += f", {repeats} times" if (repeats or 1) > 1 else ""
    agreement = f"; agreement is with {names[0]}" * formulation.classifies
    lines = [*_table(figures, constant), f"Scored {scoring}{agreement}."]
    if judge and len(figures) > 1:
        lines += [
            "",
            f"Against the plain SVM, in {title(judge.name)}:",
            *_verdicts(figures, judge.name),
        ]
    if equivalence is not None:
        lines += ["", *_equivalence_lines(equivalence)]
    elif len(data.classes) == 2:
        lines.append("With two classes and no universum, every model is the plain SVM.")
    report.result(
        {
            "models": figures,
            "constant": constant,
            "metric": judge and judge.name,
            "equivalence": equivalence,
        },
        lines,
    )
    if check and equivalence is not None and not equivalence.holds:
        report.failure = (
            "SVORM and its matching U-SVM differ by more than their certificates allow."
        )


def _table(figures: dict[str, dict[str, Any]], constant: dict[str, float]) -> list[str]:
    def cell(model: str, key: str) -> str:
        if (model, key) == (settings.PLAIN, "universum_cost"):
            return "-"
        value = figures[model][key]
        return format(value, _COLUMNS[key][1]) if key in _COLUMNS else figure(key, value)

    keys = list(figures.get(settings.PLAIN) or next(iter(figures.values())))
    heading = ["model", *(_COLUMNS[key][0] if key in _COLUMNS else title(key) for key in keys)]
    rows = [[name, *(cell(name, key) for key in keys)] for name in figures]
    if constant:
        rows.append(["a constant", *(figure(key, constant.get(key)) for key in keys)])
    return table([heading, *rows])


def _verdicts(figures: dict[str, dict[str, Any]], metric: str) -> list[str]:
    from usvm_cli.model import Difference

    rows = [
        (
            f"  {name}",
            difference(metric, Difference(*map(own.__getitem__, Difference._fields))),
            own["verdict"],
        )
        for name, own in figures.items()
        if name != settings.PLAIN
    ]
    return table(rows, left=3)


def _equivalence_lines(found: Equivalence) -> Iterator[str]:
    verdict = "they agree" if found.holds else "THEY DIFFER"
    yield f"SVORM against its matching U-SVM (Theorem 7, corrected): {verdict}."
    costs = "cost {:.6g}, universum cost {:.6g}".format
    allowed = "{:.1e} (the certificates allow {:.1e})".format
    ordinal, angle = costs(found.svorm_cost, found.svorm_universum_cost), found.angle_degrees
    facts = [
        ("SVORM", f"{ordinal}; thresholds {found.threshold_distance:.6g} apart"),
        ("U-SVM", f"{costs(found.cost, found.universum_cost)}, epsilon {found.epsilon:.6g}"),
        ("angle", "none, since w is 0" if angle is None else f"{angle:.2g} degrees"),
        ("distance between the w", allowed(found.distance, found.distance_allowed)),
        ("excess of the objective", allowed(found.excess, found.excess_allowed)),
        ("largest score difference", f"{found.largest_score_difference:.1e}"),
    ]
    yield from (f"  {line}" for line in table(facts, left=2))
    if found.ksvcr_score_difference is None:
        yield "The thresholds meet, so epsilon is 1, which K-SVCR does not allow: it drops out."
    else:
        yield "K-SVCR at those settings is the U-SVM's problem by construction (Theorem 6), so"
        yield f"agreeing is no evidence; their scores differ by {found.ksvcr_score_difference:.1e}."
