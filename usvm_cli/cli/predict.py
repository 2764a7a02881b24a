"""The `usvm predict` command, which streams a file's rows through a saved model."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import click

from usvm_cli.cli import options, row_options
from usvm_cli.cli.foreign import foreign_flags
from usvm_cli.cli.report import Report, describe_rejections
from usvm_cli.errors import InputError
from usvm_cli.files.source import Source
from usvm_cli.words import counted


@click.command(short_help="Predict each row of a file with a saved model.")
@options.reporting
@options.model_input
@click.argument("data", type=options.FILE)
@options.file(
    "-o",
    "--output",
    meaning="Write the predictions to this file, not to standard output. A name that ends in .csv, "
    ".tsv or .parquet gives a table.",
)
@options.switch(
    "--scores",
    meaning="Add the scores behind each prediction. With two classes, the score's sign gives the "
    "class. Ordered classes have one score too, and otherwise there is one for each class.",
)
@options.switch(
    "--distances",
    meaning="Add each row's signed distance from the boundary. The model must have two classes.",
)
@options.switch(
    "--probabilities",
    meaning="Add each class's probability. The model must have been trained with --probability.",
)
@options.switch("--header", meaning="Start the output with a line that names its columns.")
@click.option(
    "--min-accuracy",
    type=float,
    metavar="X",
    help="Exit with status 1 if the accuracy is below X, a number from 0 to 1. The rows must have "
    "labels.",
)
@row_options.flags("id", *row_options.FOR_PREDICTION)
@options.index_shift("DATA")
@options.setting("threads")
@options.setting("device")
@foreign_flags
def predict(
    model_path: str,
    data: str,
    output: str | None,
    header: bool,
    min_accuracy: float | None,
    row_flags: dict[str, Any],
    index_shift: int | None,
    threads: str | None,
    device: str | None,
    report: Report,
    **column_switches: bool,
) -> None:
    """Apply the saved model MODEL to DATA, and print one prediction for each row.

    If the rows have labels, metrics such as the accuracy are printed on standard error. So are
    the counts of a table's cells that are missing, unseen in training, or out of its range.

    \b
    Example:
      usvm predict model.json test.txt --scores --min-accuracy 0.9
    """
    from usvm_cli.cli.census import census_lines
    from usvm_cli.features import Census
    from usvm_cli.files import model_reader, outputs, predictions, streams
    from usvm_cli.loading import prediction_rows
    from usvm_cli.model import Predictor, Tally
    from usvm_cli.runtime import predicting

    extra_columns = [name for name in predictions.COLUMNS if column_switches[name]]
    if min_accuracy is not None and not 0 <= min_accuracy <= 1:
        raise InputError(f'--min-accuracy must be a number from 0 to 1, not "{min_accuracy:g}".')
    if (extra_columns or header) and report.as_json and output is None:
        name = extra_columns[0] if extra_columns else "header"
        raise InputError(
            f"--{name} would have no effect: with --json, the predictions are not printed; "
            "write them with -o FILE."
        )
    source = Source(data, **row_flags, index_shift=index_shift)
    separator, is_parquet = predictions.separator_for(output), predictions.is_parquet(output)
    options.check_outputs([output], [model_path, *source.paths], report)

    with predicting(threads, device), ExitStack() as stack:
        with report.timing("read"):
            model = model_reader.read(model_path)
        predictions.check_columns(model, extra_columns)
        if min_accuracy is not None and not len(model.classes):
            raise InputError(
                "--min-accuracy is for classes, and this is a regression model; "
                "use usvm evaluate --require 'rmse<=X'."
            )
        predictor = Predictor(model)
        tally = Tally(model)
        output_file = None
        if output and output != streams.STANDARD_STREAM:
            output_file = stack.enter_context(outputs.writing(output))
        columns = predictions.PredictionColumns(model, extra_columns)
        form = predictions.PredictionFormatter(columns, header, separator)
        if is_parquet:
            writing = prediction_rows.load_tables().writing_parquet(output_file, columns)
            write_parquet = stack.enter_context(writing)
        census = Census()
        progress = partial(report.progress, "predicting")
        batches = prediction_rows.read_batches(
            model.schema, source, report.warning, progress, census
        )

        for batch, ids in report.timed("read", batches):
            with report.timing("predict"):
                decision = predictor.decide(batch, exact=bool(extra_columns))
            tally.add(batch, decision)
            if report.as_json and not output_file:
                continue
            if is_parquet:
                write_parquet(decision, ids)
                continue
            text = form.text(decision, ids if source.id or separator else None)
            if output_file:
                output_file.write(text)
                continue
            has_reader = report.write(text)
            # Once nobody reads the predictions, only --min-accuracy needs the remaining rows.
            if not has_reader and min_accuracy is None:
                return

        metrics, warnings = tally.evaluate()
        report.warn(warnings + form.warnings)
        if min_accuracy is not None and metrics["accuracy"] is None:
            raise InputError(
                "--min-accuracy needs rows that are labelled with the model's classes, "
                f"and {streams.display_name(data)} has none."
            )

    if report.as_json:
        report.result(metrics | {"columns": census.fractions, "seconds": report.seconds}, [])
    elif lines := [*census_lines(census), *_metric_lines(metrics)]:
        report.notice("\n".join(lines))
    if min_accuracy is not None and metrics["accuracy"] < min_accuracy:
        report.failure = (
            f"the accuracy, {metrics['accuracy']:.6g}, is below --min-accuracy {min_accuracy:g}."
        )


def _metric_lines(metrics: dict[str, Any]) -> Iterator[str]:
    """Yield sentences for whichever metrics the model and the rows' labels allow."""
    if "outside" in metrics:
        rows = counted(metrics["rows"], "row")
        yield f"Predicted as outliers: {metrics['outside']:.2%} of {rows}."
    if metrics.get("rmse") is not None:
        errors = f"RMSE {metrics['rmse']:.5g}, MAE {metrics['mae']:.5g}"
        if metrics["r2"] is not None:
            errors += f", R² {metrics['r2']:.4f}"
        yield f"{errors} over {counted(metrics['scored_rows'], 'row')}."
        constant = metrics["constant"]
        yield (
            f"The best constant predictions get RMSE {constant['rmse']:.5g} "
            f"and MAE {constant['mae']:.5g}."
        )
    if metrics.get("accuracy") is not None:
        yield _accuracy_line(metrics)
        yield f"Always predicting the commonest class gets {metrics['constant']['accuracy']:.2%}."


def _accuracy_line(metrics: dict[str, Any]) -> str:
    accuracy = metrics["accuracy"]
    scored_rows = metrics["scored_rows"]
    correct_rows = round(accuracy * scored_rows)
    line = f"Accuracy {accuracy:.2%} ({correct_rows:,} of {counted(scored_rows, 'row')})"
    line += f", balanced accuracy {metrics['balanced_accuracy']:.2%}"
    for name, title in (("auc", "AUC"), ("mae", "mean rank error")):
        if metrics.get(name) is not None:
            line += f", {title} {metrics[name]:.4f}"
    if rejections := metrics.get("turned_away"):
        line += f"; rejected {describe_rejections(rejections)}"
    return f"{line}."
