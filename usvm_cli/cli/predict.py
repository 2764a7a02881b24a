from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import click

from usvm_cli import settings
from usvm_cli.cli import options
from usvm_cli.cli.foreign import foreign_flags
from usvm_cli.cli.report import Report, counted, shares
from usvm_cli.errors import InputError
from usvm_cli.files.source import Source


@click.command()
@options.reporting
@options.model_input
@click.argument("data", type=options.FILE)
@options.file(
    "-o",
    "--output",
    meaning="Write the answers here, not to stdout; as a table if it ends in .csv or .tsv.",
)
@options.switch(
    "--scores", meaning="Add f(x) for two classes, the score for ranks, or else one value a class."
)
@options.switch("--distances", meaning="Add the signed distance from the boundary (two classes).")
@options.switch("--probabilities", meaning="Add each class's probability.")
@options.switch("--header", meaning="Name the columns in a first line.")
@click.option(
    "--min-accuracy",
    type=float,
    metavar="X",
    help="Exit with 1 if the accuracy is below X (0 to 1).",
)
@options.label
@options.row_id
@options.index_shift("DATA")
@options.setting("threads")
@foreign_flags
def predict(
    model_path: str,
    data: str,
    output: str | None,
    header: bool,
    min_accuracy: float | None,
    label: str | None,
    id: str | None,
    index_shift: int | None,
    threads: str | None,
    report: Report,
    **columns: bool,
) -> None:
    """Apply MODEL to DATA, and print one answer a row.

    When the rows have labels, the metrics go to stderr.

    \b
    Example:
      usvm predict model.json test.txt --scores --min-accuracy 0.9
    """
    from usvm_cli.files import model_reader, outputs, predictions, streams
    from usvm_cli.loading import prediction_rows
    from usvm_cli.model import Predictor, Tally
    from usvm_cli.runtime import parallel

    wanted = [name for name in predictions.COLUMNS if columns[name]]
    if min_accuracy is not None and not 0 <= min_accuracy <= 1:
        raise InputError(f'--min-accuracy must be a number from 0 to 1, not "{min_accuracy:g}".')
    if (wanted or header) and report.as_json and output is None:
        name = wanted[0] if wanted else "header"
        raise InputError(f"--{name} would have no effect: with --json, labels go only to -o FILE.")
    source = Source(data, label, id, index_shift=index_shift)
    options.check_outputs([output], [model_path, *source.paths], report)
    to_file = output not in (None, streams.STANDARD_STREAM)

    with parallel.threads(settings.parse("threads", threads)), ExitStack() as stack:
        with report.timing("read"):
            model = model_reader.read(model_path)
        predictions.check_columns(model, wanted)
        if min_accuracy is not None and not len(model.classes):
            raise InputError(
                "--min-accuracy is for classes; use usvm evaluate --require 'rmse<=X'."
            )
        predictor, tally = Predictor(model), Tally(model)
        stream = stack.enter_context(outputs.writing(output)) if output and to_file else None
        form = predictions.Form(model, wanted, header, predictions.separator_for(output))
        progress = partial(report.progress, "predicting")
        batches = prediction_rows.read_batches(model.schema, source, report.warning, progress)
        for batch, ids in report.timed("read", batches):
            with report.timing("predict"):
                decision = predictor.decide(batch, exact=bool(wanted))
            tally.add(batch, decision)
            if report.as_json and not stream:
                continue
            text = form.text(decision, ids if id or form.separator else None)
            if stream:
                stream.write(text)
            elif not report.write(text) and min_accuracy is None:
                return
        figures, warnings = tally.evaluate()
        report.warn(warnings)
        if min_accuracy is not None and figures["accuracy"] is None:
            raise InputError(
                f"--min-accuracy needs rows that bear the model's labels, "
                f"and {streams.display_name(data)} has none."
            )

    if report.as_json:
        report.result(figures | {"seconds": report.seconds}, [])
    elif lines := list(_metrics_lines(figures)):
        report.notice("\n".join(lines))
    if min_accuracy is not None and figures["accuracy"] < min_accuracy:
        report.failure = (
            f"the accuracy, {figures['accuracy']:.6g}, is below --min-accuracy {min_accuracy:g}."
        )


def _metrics_lines(figures: dict[str, Any]) -> Iterator[str]:
    if "outside" in figures:
        yield f"Outside: {figures['outside']:.2%} of {counted(figures['rows'], 'row')}."
    if figures.get("rmse") is not None:
        r2 = "" if figures["r2"] is None else f", R² {figures['r2']:.4f}"
        errors = f"RMSE {figures['rmse']:.5g}, MAE {figures['mae']:.5g}"
        yield f"{errors}{r2} over {counted(figures['scored_rows'], 'row')}."
        best = "RMSE {rmse:.5g} and MAE {mae:.5g}".format_map(figures["constant"])
        yield f"The best constant predictions get {best}."
    if figures.get("accuracy") is not None:
        yield _accuracy_line(figures)
        yield f"Always predicting the commonest class gets {figures['constant']['accuracy']:.2%}."


def _accuracy_line(figures: dict[str, Any]) -> str:
    accuracy, scored = figures["accuracy"], figures["scored_rows"]
    parts = [
        f"Accuracy {accuracy:.2%} ({round(accuracy * scored):,} of {counted(scored, 'row')})",
        f"balanced {figures['balanced_accuracy']:.2%}",
    ]
    for name, title in (("auc", "AUC"), ("mae", "mean rank error")):
        if figures.get(name) is not None:
            parts.append(f"{title} {figures[name]:.4f}")
    turned_away = figures.get("turned_away")
    return ", ".join(parts) + (f"; turned away {shares(turned_away)}." if turned_away else ".")
