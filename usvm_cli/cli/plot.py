from dataclasses import replace

import click

from usvm_cli.cli import options
from usvm_cli.cli.report import Report
from usvm_cli.files.source import Source


@click.command()
@options.reporting
@options.model_input
@click.argument("data", type=options.FILE)
@options.universum
@options.file(
    "-o", "--output", metavar="PICTURE", required=True, meaning="A .png, .svg or .pdf file."
)
@options.label
@options.index_shift("DATA")
def plot(
    model_path: str,
    data: str,
    universum: tuple[str, ...],
    output: str,
    label: str | None,
    index_shift: int | None,
    report: Report,
) -> None:
    """Draw MODEL over DATA.

    With two features, it draws the points, the boundary, the margins and the support vectors.
    With more, it draws a histogram of each class's projections. For regression, it draws the
    predicted values against the true ones.

    \b
    Example:
      usvm plot model.json digits.txt -U blanks.txt -o model.png
    """
    from usvm_cli.files import model_reader, pictures
    from usvm_cli.loading import prediction_rows, training_rows
    from usvm_cli.model import Predictor, Tally
    from usvm_cli.runtime import parallel

    pictures.check(output)
    source = Source(data, label, index_shift=index_shift)
    options.check_outputs([output], [model_path, *source.paths, *universum], report)
    from usvm_cli.plots.models import draw_models, omissions

    with parallel.threads(None):
        model = model_reader.read(model_path)
        rows = prediction_rows.read_whole(model.schema, source, report.warning)
        rows = replace(rows, target=model.target, columns=model.features.columns)
        rows = training_rows.add_universum(rows, universum, report.warning)
        is_judged = rows.has_label & ~rows.universum
        labelled = rows.rows(is_judged) if is_judged.any() else rows
        tally = Tally.of(model, labelled, Predictor(model).decide(labelled, exact=False))
        report.warn(tally.evaluate()[1] + omissions(model, rows))
        pictures.write(draw_models([model], rows), output)
    report.result({"picture": output}, [f"Drawn to {output}."])
