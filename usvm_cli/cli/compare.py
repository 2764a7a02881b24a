from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from usvm_cli import settings
from usvm_cli.cli.options import (
    FILE,
    check_outputs,
    folds_option,
    index_shift_option,
    reporting,
    training_inputs,
)
from usvm_cli.cli.report import Report, table
from usvm_cli.cli.request import Request
from usvm_cli.errors import InputError

if TYPE_CHECKING:
    from usvm_cli.comparison import Entry
    from usvm_cli.equivalence import Equivalence


@click.command()
@reporting
@training_inputs("model")
@click.option(
    "--models",
    metavar="NAMES",
    default="usvm,ksvcr,svorm",
    show_default=True,
    help="The models; the plain SVM is added.",
)
@click.option(
    "--test", type=FILE, metavar="FILE", help="Score on these rows, not by cross-validation."
)
@index_shift_option("--test")
@folds_option
@click.option(
    "--check",
    is_flag=True,
    help="Exit with 1 if SVORM and its U-SVM differ by more than their certificates allow.",
)
@click.option(
    "--plot",
    "picture",
    type=FILE,
    metavar="PICTURE",
    help="Draw the models to a PNG, SVG or PDF file.",
)
def compare(
    request: Request,
    models: str,
    test: str | None,
    index_shift: int | None,
    folds: int | None,
    check: bool,
    picture: str | None,
    report: Report,
) -> None:
    """Compare models on DATA, and test the paper's claim that they agree.

    \b
    Example:
      usvm compare digits.txt -U blanks.txt --test test.txt --check
    """
    from usvm_cli import comparison, training
    from usvm_cli.equivalence import check_equivalence
    from usvm_cli.files import pictures, sources
    from usvm_cli.runtime.job import Job
    from usvm_cli.schema import Schema

    if test and folds:
        raise InputError("--test and --folds are two ways to score; choose one.")
    if index_shift is not None and not test:
        raise InputError("--index-shift would have no effect: it belongs to --test.")
    names = [settings.parse("model", name, "--models") for name in models.split(",")]
    variants = comparison.variants(request.settings, names)
    pictures.check(picture)
    check_outputs([picture], [*request.inputs, *filter(None, [test])], report)
    with Job.running(request.resources, report.progress) as job:
        data = request.read(report, list(variants.values()))
        testable = training.shape_of(data, request.settings) == (2, True)
        if check and not testable:
            raise InputError(
                "--check would have no effect: the equivalence needs two classes and a universum."
            )
        schema = Schema.of(data, request.settings)
        scored = sources.read_for_answers(schema, test, index_shift) if test else folds or 5
        entries, warnings = comparison.compare(data, variants, scored, job)
        report.warn(warnings)
        equivalence = (
            check_equivalence(data, request.settings, job.named("equivalence"))
            if testable
            else None
        )
        if picture:
            from usvm_cli.plots.models import draw_models, omissions

            report.warn(omissions(entries["svm"].model, data))
            pictures.write(draw_models([entry.model for entry in entries.values()], data), picture)

    figures = {
        name: {
            "universum_cost": entry.model.universum_cost,
            "accuracy": entry.accuracy,
            **({} if entry.mae is None else {"mae": entry.mae}),
            "n_support": len(entry.model.support_rows),
            "seconds": entry.seconds,
            "agreement": entry.agreement,
        }
        for name, entry in entries.items()
    }
    scoring = f"on {test}" if test else f"by {folds or 5}-fold cross-validation"
    lines = [*_table(entries), f"Accuracy is {scoring}; agreement is with {names[0]}."]
    if equivalence is not None:
        lines += ["", *_equivalence_lines(equivalence)]
    elif len(data.classes) == 2:
        lines.append("With two classes and no universum, every model is the plain SVM.")
    report.result({"models": figures, "equivalence": equivalence}, lines)
    if check and equivalence is not None and not equivalence.holds:
        report.failure = (
            "SVORM and its matching U-SVM differ by more than their certificates allow."
        )


def _table(entries: dict[str, Entry]) -> list[str]:
    ranked = any(entry.mae is not None for entry in entries.values())
    rows = [
        [
            "model",
            "universum cost",
            "accuracy",
            *["rank error"] * ranked,
            "support vectors",
            "seconds",
            "agreement",
        ]
    ]
    for name, entry in entries.items():
        rows.append(
            [
                name,
                "-" if name == "svm" else f"{entry.model.universum_cost:.4g}",
                f"{entry.accuracy:.2%}",
                *[f"{entry.mae or 0:.4f}"] * ranked,
                f"{len(entry.model.support_rows):,}",
                f"{entry.seconds:.2f}",
                f"{entry.agreement:.2%}",
            ]
        )
    return table(rows)


def _equivalence_lines(found: Equivalence) -> Iterator[str]:
    verdict = "they agree" if found.holds else "THEY DIFFER"
    yield f"SVORM against its matching U-SVM (Theorem 7, corrected): {verdict}."
    angle = (
        "none, since w is 0"
        if found.angle_degrees is None
        else f"{found.angle_degrees:.2g} degrees"
    )
    facts = [
        (
            "SVORM",
            f"cost {found.svorm_cost:.6g}, universum cost {found.svorm_universum_cost:.6g}; "
            f"thresholds {found.threshold_distance:.6g} apart",
        ),
        (
            "U-SVM",
            f"cost {found.cost:.6g}, universum cost {found.universum_cost:.6g}, "
            f"epsilon {found.epsilon:.6g}",
        ),
        ("angle", angle),
        (
            "distance between the w",
            f"{found.distance:.1e} (the certificates allow {found.distance_allowed:.1e})",
        ),
        (
            "excess of the objective",
            f"{found.excess:.1e} (the certificates allow {found.excess_allowed:.1e})",
        ),
        ("largest score difference", f"{found.largest_score_difference:.1e}"),
    ]
    yield from (f"  {line}" for line in table(facts, left=2))
    if found.ksvcr_score_difference is None:
        yield "The thresholds meet, so epsilon is 1, which K-SVCR does not allow: it drops out."
    else:
        yield "K-SVCR at those settings is the U-SVM's problem by construction (Theorem 6), so"
        yield f"agreeing is no evidence; their scores differ by {found.ksvcr_score_difference:.1e}."
