from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from usvm_cli.cli import options
from usvm_cli.cli.report import Report, table
from usvm_cli.cli.request import Request
from usvm_cli.cli.sections import Sectioned
from usvm_cli.errors import InputError

if TYPE_CHECKING:
    from usvm_cli.model import Model
    from usvm_cli.studies.audit import Audit
    from usvm_cli.studies.machine_audit import MachineAudit


@click.command("dual-check", cls=Sectioned)
@options.reporting
@options.training_inputs()
@options.file(
    "--model-file", metavar="MODEL", meaning="The model to audit; without it, one is trained first."
)
def dual_check(request: Request, model_file: str | None, report: Report) -> None:
    """Audit a model against DATA, trusting no figure that it stores.

    Whatever shapes an answer is computed again, and the gap is held to this command's own
    --tolerance. Any other setting that is asked for must be the model's.

    \b
    Example:
      usvm dual-check digits.txt -U blanks.txt --model-file model.json
    """
    from usvm_cli import training
    from usvm_cli.files import model_reader
    from usvm_cli.loading import training_rows
    from usvm_cli.runtime import Job
    from usvm_cli.studies.audit import audit, unmet_settings

    options.check_outputs([], [*request.inputs, *filter(None, [model_file])], report)
    with Job.running(request.resources, report.progress) as job:
        if model_file is None:
            data = request.read(report, [request.requested])
            model = training.train(data, request.requested_for(data), job).model
        else:
            model = model_reader.read(model_file)
            data = training_rows.read_as_trained(
                model, request.source, request.universum, report.warning
            )
        encoded = request.requested_for(data).given
        asked = {name: encoded[name] for name in request.given if name in encoded}
        unmet = unmet_settings(model, data, asked) if model_file else {}
        for name in sorted(request.typed.intersection(unmet)):
            raise InputError(
                f"[[{name}]] would have no effect: a stored model brings its own settings."
            )
        found = audit(model, data, request.requested["tolerance"], job.named("auditing"))
        found.checks.extend(unmet.values())
    # Format 1 has no checksum, and the rows cannot confirm these.
    unchecked = (
        ["class names", "three_way", "vote"] if model_file and not model.provenance.checksum else []
    )
    figures = _figures(found) | {"unchecked": unchecked}
    report.result(figures, _lines(found, figures, model))
    if not found.passed:
        failed = [check.name for check in found.checks if not check.passed]
        report.failure = f"the model does not pass on {', '.join(failed)}."


def _figures(found: Audit) -> dict[str, Any]:
    from usvm_cli.problem import Certificate, totals

    certificates = [machine.certificate for machine in found.machines]
    intervals = [interval for one in certificates for interval in one.bias_intervals]
    seconds = [machine.primal for machine in found.machines if machine.primal is not None]
    independent = None
    if seconds and len(seconds) == len(found.machines):
        independent = {
            "solver": seconds[0].solver,
            "primal": sum(one.objective for one in seconds),
            "distance": max(one.distance for one in seconds),
        }
    return {
        "passed": found.passed,
        "checks": [check._asdict() for check in found.checks],
        **totals(Certificate.batch(certificates) if certificates else None),
        "bias_interval": intervals[0] if len(intervals) == 1 else intervals or None,
        "recovered_bias": [
            {"machine": place, **one._asdict(), "range": [-one.range[1], -one.range[0]]}
            for place, machine in enumerate(found.machines)
            for one in machine.recoveries
        ],
        "independent": independent,
    }


def _lines(found: Audit, figures: dict[str, Any], model: Model) -> Iterator[str]:
    def shown(value: float | str) -> str:
        return value if isinstance(value, str) else f"{value:.2g}"

    rows = [
        (one.name, shown(one.value), shown(one.limit), "ok" if one.passed else "FAILED")
        for one in found.checks
    ]
    yield from table([("check", "value", "limit", "verdict"), *rows])
    yield ""
    if not found.machines:
        yield "The model was not trained on these rows, so nothing else can be checked."
        yield "Give the same DATA and the same -U files, in the same order."
        return
    facts = [
        ("primal objective", f"{figures['primal']:.10g}"),
        ("dual objective", f"{figures['dual']:.10g}"),
        ("KKT violation", f"{figures['kkt_violation']:.2g}"),
    ]
    if len(found.machines) == 1:
        facts += _threshold_facts(found.machines[0])
    else:
        facts.append(("machines", f"{len(found.machines):,}; --json has each one's b"))
    facts.append(("independent primal", _second_opinion(figures)))
    if figures["unchecked"]:
        facts.append(
            ("not checked", f"{', '.join(figures['unchecked'])}: format 1 has no checksum")
        )
    if model.provenance.row_weights is not None:
        facts.append(("row weights", "those that the model was trained with"))
    if len(model.provenance.left_out):
        facts.append(("rows left out", f"{len(model.provenance.left_out):,}, as in training"))
    yield from table(facts, left=2)
    yield ""
    yield "Passed." if found.passed else "Not passed."


def _threshold_facts(machine: MachineAudit) -> Iterator[tuple[str, str]]:
    certificate = machine.certificate
    single = len(certificate.thresholds) == 1

    def span(least: float, greatest: float) -> str:
        ends = (0.0 - greatest, 0.0 - least) if single else (least, greatest)
        return "[{:.7g}, {:.7g}]".format(*ends)

    for place, theta in enumerate(certificate.thresholds):
        name, value = ("b", 0.0 - theta) if single else (f"threshold {place + 1}", theta)
        interval = span(certificate.lowest[place], certificate.highest[place])
        yield name, f"{value:.7g}; optimal in {interval}"
        recoveries = [one for one in machine.recoveries if one.threshold == place]
        for one in recoveries:
            yield f"  from {one.multipliers:,} free {one.kind}", span(*one.range)
        if not recoveries:
            yield "  from free multipliers", "there are none, so equation 14 does not apply"


def _second_opinion(figures: dict[str, Any]) -> str:
    other = figures["independent"]
    if other is None:
        return "not solved: the problem is too large for a general QP solver"
    solver, primal = other["solver"], other["primal"]
    excess = (primal - figures["primal"]) / (abs(figures["primal"]) or 1)
    if not excess <= 1e-3:
        return f"not solved: {solver} got no lower than {primal:.10g}"
    return f"{primal:.10g} by {solver} ({excess:+.1e}); its w is {other['distance']:.1e} away"
