import click

from usvm_cli.cli import options
from usvm_cli.cli.report import Report
from usvm_cli.cli.request import Request
from usvm_cli.cli.sections import Sectioned


@click.command(cls=Sectioned)
@options.reporting
@options.training_inputs()
@options.model_output
def train(request: Request, output: str, report: Report) -> None:
    """Fit a model to DATA, certify it and save it.

    \b
    Example:
      usvm train digits.txt --universum blanks.txt -t rbf -c 10
    """
    from usvm_cli import training
    from usvm_cli.cli.summary import summarise
    from usvm_cli.files import model_writer
    from usvm_cli.runtime import Job

    options.check_outputs([output], request.inputs, report)
    with Job.running(request.resources, report.progress) as job:
        data = request.read(report, [request.requested])
        with report.timing("fit"):
            trained = training.train(data, request.requested_for(data), job, scores_folds=True)
        with report.timing("write"):
            model_writer.write(trained.model, output)
        figures, lines = summarise(trained, request.fates, report)
    ending = f"Fitted in {report.seconds['fit']:.2f} s and written to {output}."
    report.result(figures | {"seconds": report.seconds}, [*lines, ending])
