import os

import click

from usvm_cli.cli import options
from usvm_cli.cli.report import Report
from usvm_cli.files import outputs, streams


@click.command()
@options.reporting
@options.model_input
@click.option(
    "--format",
    "form",
    type=click.Choice(["libsvm", "onnx"]),
    help="The format to write.  [default: onnx if FILE ends in .onnx, or else libsvm]",
)
@options.file(
    "-o",
    "--output",
    required=True,
    meaning="Where to write it. For LIBSVM, any scaling goes to FILE.range.",
)
def export(model_path: str, form: str | None, output: str, report: Report) -> None:
    """Write MODEL for ONNX Runtime, or for LIBSVM's svm-predict.

    \b
    Example:
      usvm export model.json --format onnx -o model.onnx
    """
    from usvm_cli.export import libsvm as exporter
    from usvm_cli.files import model_reader

    model = model_reader.read(model_path)
    if form == "onnx" or (form is None and output.lower().endswith(".onnx")):
        from usvm_cli.export import onnx

        options.check_outputs([output], [model_path], report)
        onnx.write(model, output)
        lines = [f"Written to {output}."]
        if not model.features.columns.are_all_numeric:
            lines.append(f"ONNX cannot tidy words, so spell each category as {model_path} does.")
        report.result({"model_file": output, "range_file": None}, lines)
        return
    beside = exporter.range_path(output)
    ranges = beside if model.features.scaling else None
    options.check_outputs(
        [output, beside if os.path.isfile(beside) else ranges], [model_path], report
    )
    exporter.write(model, output)
    lines = [f"Written to {output}."]
    if ranges:
        lines.append(f"Scale the rows first: svm-scale -r {ranges} DATA > SCALED")
    elif output != streams.STANDARD_STREAM and outputs.remove(beside):
        lines.append(f"Removed {beside}, since this model takes its rows unscaled.")
    report.result({"model_file": output, "range_file": ranges}, lines)
