"""The `usvm dual-check` command, which recomputes a model's certificate from its training rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from usvm_cli.cli import options
from usvm_cli.cli.report import Report, table
from usvm_cli.cli.request import Request
from usvm_cli.cli.sections import SectionedCommand
from usvm_cli.errors import InputError

if TYPE_CHECKING:
    from usvm_cli.data import Dataset
    from usvm_cli.model import Model
    from usvm_cli.studies.audit import Audit
    from usvm_cli.studies.machine_audit import MachineAudit

# The training rows cannot confirm these parts of a model. Only its checksum can, and a model file
# of format 1 has none.
_CHECKED_ONLY_BY_CHECKSUM = ("class names", "three_way", "vote")

# The independent solver has failed if its objective exceeds the model's by more than this fraction.
_MAX_INDEPENDENT_EXCESS = 1e-3


@click.command(
    "dual-check",
    cls=SectionedCommand,
    short_help="Verify that a model is optimal for its training rows.",
)
@options.reporting
@options.training_inputs()
@options.file(
    "--model-file",
    metavar="MODEL",
    meaning="Check this saved model. Without this option, a model is trained and then checked.",
)
def dual_check(request: Request, model_file: str | None, report: Report) -> None:
    """Verify that a model is the optimum for the training rows in DATA, and exit with status 1 if
    it is not. This catches a model that is out of date or has been edited.

    Everything that affects a prediction is computed again, without trusting the values in the model
    file. The duality gap, which bounds the model's distance from the optimum, must be within this
    command's --tolerance. Any other setting that you ask for must match the model's.

    \b
    Example:
      usvm dual-check digits.txt -U blanks.txt --model-file model.json
    """
    from usvm_cli import training
    from usvm_cli.files import model_reader
    from usvm_cli.loading import training_rows
    from usvm_cli.runtime import Job
    from usvm_cli.studies.audit import audit

    input_paths = request.input_paths
    if model_file:
        input_paths.append(model_file)
    options.check_outputs([], input_paths, report)
    with Job.running(request.resources, report.progress) as job:
        if model_file is None:
            data = request.read(report, [request.requested])
            model = training.train(data, request.requested_for(data), job).model
            setting_checks = []
        else:
            model = model_reader.read(model_file)
            data = training_rows.read_as_trained(
                model, request.source, request.universum_paths, report.warning
            )
            setting_checks = _check_settings(model, data, request)
        outcome = audit(model, data, request.requested["tolerance"], job.named("auditing"))
        outcome.checks.extend(setting_checks)

    lacks_checksum = model_file and not model.provenance.checksum
    result = _json_result(outcome)
    result["unchecked"] = list(_CHECKED_ONLY_BY_CHECKSUM) if lacks_checksum else []
    report.result(result, _summary_lines(outcome, result, model))
    if not outcome.passed:
        failed = [check.name for check in outcome.checks if not check.passed]
        report.failure = f"the model fails these checks: {', '.join(failed)}."


def _check_settings(model: Model, data: Dataset, request: Request) -> list[Any]:
    """Return a failed check for each setting of the settings file that the saved model lacks.

    A flag that disagrees with the model is a mistake in the command, and is refused.
    """
    from usvm_cli.studies.audit import unmet_settings

    encoded = request.requested_for(data).given
    expected = {name: encoded[name] for name in request.specified if name in encoded}
    unmet = unmet_settings(model, data, expected)
    if unmet_flags := request.on_command_line.intersection(unmet):
        raise InputError(
            f"[[{min(unmet_flags)}]] would have no effect: a stored model brings its own settings."
        )
    return list(unmet.values())


def _json_result(outcome: Audit) -> dict[str, Any]:
    from usvm_cli.problem import Certificate, totals

    certificates = [machine.certificate for machine in outcome.machines]
    intervals = [
        interval for certificate in certificates for interval in certificate.bias_intervals
    ]
    recovered_biases = []
    for index, machine in enumerate(outcome.machines):
        for recovery in machine.recoveries:
            lowest, highest = recovery.range  # This bounds the threshold, which is minus the bias.
            recovered_biases.append(
                {"machine": index, **recovery._asdict(), "range": [-highest, -lowest]}
            )
    return {
        "passed": outcome.passed,
        "checks": [check._asdict() for check in outcome.checks],
        **totals(Certificate.batch(certificates) if certificates else None),
        "bias_interval": intervals[0] if len(intervals) == 1 else (intervals or None),
        "recovered_bias": recovered_biases,
        "independent": _independent_result(outcome),
    }


def _independent_result(outcome: Audit) -> dict[str, Any] | None:
    """Return what a general QP solver found for the primal, unless a machine was too large."""
    solutions = [machine.primal for machine in outcome.machines if machine.primal is not None]
    if not solutions or len(solutions) < len(outcome.machines):
        return None
    return {
        "solver": solutions[0].solver,
        "primal": sum(solution.objective for solution in solutions),
        "distance": max(solution.distance for solution in solutions),
    }


def _summary_lines(outcome: Audit, result: dict[str, Any], model: Model) -> Iterator[str]:
    """Yield the table of checks, the values that were recomputed, and the verdict."""

    def format_cell(value: float | str) -> str:
        return value if isinstance(value, str) else f"{value:.2g}"

    rows = [("check", "value", "limit", "verdict")]
    for check in outcome.checks:
        verdict = "ok" if check.passed else "FAILED"
        rows.append((check.name, format_cell(check.value), format_cell(check.limit), verdict))
    yield from table(rows)
    yield ""
    if not outcome.machines:
        yield "The model was not trained on these rows, so nothing else can be checked."
        yield "Give the same DATA and the same -U files as in training, in the same order."
        return
    yield from table(list(_facts(outcome, result, model)), left=2)
    yield ""
    yield "Passed." if outcome.passed else "Not passed."


def _facts(outcome: Audit, result: dict[str, Any], model: Model) -> Iterator[tuple[str, str]]:
    """Yield a heading and a text for each recomputed value, and for each limit of the audit."""
    yield "primal objective", f"{result['primal']:.10g}"
    yield "dual objective", f"{result['dual']:.10g}"
    yield "KKT violation", f"{result['kkt_violation']:.2g}"
    if len(outcome.machines) == 1:
        yield from _threshold_facts(outcome.machines[0])
    else:
        yield "machines", f"{len(outcome.machines):,}; --json has the bias of each"
    yield "independent primal", _describe_independent_solution(result)
    if result["unchecked"]:
        reason = "since a model file of format 1 has no checksum"
        yield "not checked", f"{', '.join(result['unchecked'])}, {reason}"
    if model.provenance.row_weights is not None:
        yield "row weights", "those that the model was trained with"
    if len(model.provenance.left_out):
        yield "rows left out", f"{len(model.provenance.left_out):,}, as in training"


def _threshold_facts(machine: MachineAudit) -> Iterator[tuple[str, str]]:
    """Yield each threshold, its optimal interval, and where the free multipliers put it.

    A machine's only threshold is shown as the bias b, which is its negative. Subtracting from 0.0
    avoids printing a negative zero.
    """
    certificate = machine.certificate
    shows_bias = len(certificate.thresholds) == 1

    def format_interval(lowest: float, highest: float) -> str:
        if shows_bias:
            return f"[{0.0 - highest:.7g}, {0.0 - lowest:.7g}]"
        return f"[{lowest:.7g}, {highest:.7g}]"

    for index, threshold in enumerate(certificate.thresholds):
        heading = "bias b" if shows_bias else f"threshold {index + 1}"
        value = 0.0 - threshold if shows_bias else threshold
        optimal = format_interval(certificate.lowest[index], certificate.highest[index])
        yield heading, f"{value:.7g}; optimal in {optimal}"
        recoveries = [recovery for recovery in machine.recoveries if recovery.threshold == index]
        for recovery in recoveries:
            heading = f"  from {recovery.multipliers:,} free {recovery.kind}"
            yield heading, format_interval(*recovery.range)
        if not recoveries:
            reason = "there are none, so the paper's equation 14 does not apply"
            yield "  from free multipliers", reason


def _describe_independent_solution(result: dict[str, Any]) -> str:
    """Return how a general QP solver's solution of the primal compares with the model."""
    independent = result["independent"]
    if independent is None:
        return "not solved: the problem is too large for a general QP solver"
    solver = independent["solver"]
    primal = independent["primal"]
    excess = (primal - result["primal"]) / (abs(result["primal"]) or 1)
    if not excess <= _MAX_INDEPENDENT_EXCESS:  # This also catches NaN.
        return f"not solved: {solver} got no lower than {primal:.10g}"
    return (
        f"{primal:.10g} by {solver} (relative difference {excess:+.1e}); "
        f"its w is {independent['distance']:.1e} from the model's"
    )
