"""The `usvm train` command, which fits, certifies and saves one model."""

import click

from usvm_cli.cli import options
from usvm_cli.cli.report import Report
from usvm_cli.cli.request import Request
from usvm_cli.cli.sections import SectionedCommand


@click.command(cls=SectionedCommand, short_help="Train a model and save it.")
@options.reporting
@options.training_inputs()
@options.model_output
def train(request: Request, output: str, report: Report) -> None:
    """Train a model on the rows of DATA, certify that it is near its optimum, and save it.

    DATA is a CSV, TSV or Parquet table, a LIBSVM text file or a .npy matrix. For a table, name the
    column to predict with --label. The other options can be left out, and "usvm tune" can search
    for better settings.

    \b
    Examples:
      usvm train flowers.csv --label species
      usvm train digits.txt --universum blanks.txt --kernel rbf --cost 10
    """
    from usvm_cli import training
    from usvm_cli.cli.summary import summarise
    from usvm_cli.files import model_writer
    from usvm_cli.runtime import Job

    options.check_outputs([output], request.input_paths, report)
    with Job.running(request.resources, report.progress) as job:
        data = request.read(report, [request.requested])
        with report.timing("fit"):
            trained = training.train(
                data, request.requested_for(data), job, always_score_folds=True
            )
        with report.timing("write"):
            model_writer.write(trained.model, output)
        result, lines = summarise(trained, request.column_descriptions, report)
    ending = f"Fitted in {report.seconds['fit']:.2f} s and written to {output}."
    report.result(result | {"seconds": report.seconds}, [*lines, ending])
