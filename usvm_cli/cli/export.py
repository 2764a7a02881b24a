"""The `usvm export` command, which converts a model to ONNX or to LIBSVM's format."""

import os
from typing import TYPE_CHECKING

import click

from usvm_cli.cli import options
from usvm_cli.cli.report import Report
from usvm_cli.files import outputs, streams

if TYPE_CHECKING:
    from usvm_cli.model import Model


@click.command(short_help="Convert a model to ONNX or to LIBSVM's format.")
@options.reporting
@options.model_input
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["libsvm", "onnx"]),
    help="Write the model in this format.  [default: onnx if FILE ends in .onnx, or else libsvm]",
)
@options.file(
    "-o",
    "--output",
    required=True,
    meaning="Write the converted model to this file. For LIBSVM, any scaling of the features goes "
    "to a second file, FILE.range.",
)
def export(model_path: str, file_format: str | None, output: str, report: Report) -> None:
    """Convert the saved model MODEL, so that ONNX Runtime or LIBSVM's svm-predict can run it.

    \b
    Example:
      usvm export model.json --format onnx -o model.onnx
    """
    from usvm_cli.files import model_reader

    model = model_reader.read(model_path)
    if file_format == "onnx" or (file_format is None and output.lower().endswith(".onnx")):
        _export_onnx(model, model_path, output, report)
    else:
        _export_libsvm(model, model_path, output, report)


def _export_onnx(model: Model, model_path: str, output: str, report: Report) -> None:
    from usvm_cli.export import onnx

    options.check_outputs([output], [model_path], report)
    onnx.write(model, output)
    lines = [f"Written to {output}."]
    if not model.features.columns.are_all_numeric:
        lines.append(
            f"The ONNX model matches categories exactly, so spell each one as {model_path} does."
        )
    report.result({"model_file": output, "range_file": None}, lines)


def _export_libsvm(model: Model, model_path: str, output: str, report: Report) -> None:
    """Write the model, with a range file for svm-scale if it scales its features.

    If it does not, remove any range file that an earlier export left, which would now be wrong.
    """
    from usvm_cli.export import libsvm

    range_path = libsvm.range_path(output)
    is_scaled = bool(model.features.scaling)
    changed_paths: list[str | None] = [output]
    if is_scaled or os.path.isfile(range_path):
        changed_paths.append(range_path)
    options.check_outputs(changed_paths, [model_path], report)

    libsvm.write(model, output)
    lines = [f"Written to {output}."]
    if is_scaled:
        lines.append(f"Scale the rows first: svm-scale -r {range_path} DATA > SCALED")
    elif output != streams.STANDARD_STREAM and outputs.remove(range_path):
        lines.append(f"Removed {range_path}, since this model takes its rows unscaled.")
    report.result({"model_file": output, "range_file": range_path if is_scaled else None}, lines)
