import click

from usvm_cli.cli.options import check_outputs, model_output, reporting, training_inputs
from usvm_cli.cli.report import Report
from usvm_cli.cli.request import Request


@click.command()
@reporting
@training_inputs()
@model_output
def train(request: Request, output: str, report: Report) -> None:
    """Fit a model to DATA, certify it and save it.

    \b
    Example:
      usvm train digits.txt --universum blanks.txt -t rbf -c 10
    """
    from usvm_cli import training
    from usvm_cli.cli import summary
    from usvm_cli.files import model_writer
    from usvm_cli.runtime.job import Job

    check_outputs([output], request.inputs, report)
    with Job.running(request.resources, report.progress) as job:
        data = request.read(report, [request.settings])
        with report.timing("fit"):
            trained = training.train(data, request.settings, job)
        with report.timing("write"):
            model_writer.write(trained.model, output)
    report.result(
        summary.figures(trained) | {"seconds": report.seconds},
        [
            *summary.lines(trained),
            f"Fitted in {report.seconds['fit']:.2f} s and written to {output}.",
        ],
    )
