"""A trained model, in figures and in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import asdict

from usvm_cli.cli import constant
from usvm_cli.cli.report import Report, counted, shares, table
from usvm_cli.errors import printable
from usvm_cli.model import BesideConstant, Metric, Model, Predictor, metrics
from usvm_cli.problem import totals
from usvm_cli.studies.training_scores import TrainingScores, score_training
from usvm_cli.training import Trained
from usvm_cli.words import listed

_LISTED = 20
_NO_W = 1e-10  # of the objective

# One class earns a warning when its held-out rows are outside so much more often than was asked.
_MORE_ALARMS = 0.1


def summarise(
    trained: Trained, fates: dict[str, str], report: Report
) -> tuple[dict[str, Any], list[str]]:
    """Return the JSON and the lines, and give the `report` any warnings."""
    model, scores = trained.model, score_training(trained)
    found = model_figures(model) | {
        "universum_choice": trained.choice,
        "universum_in_tube": trained.share_in_tube,
        **_rejection_figures(trained),
    }
    found |= {"columns": fates} if fates else {}
    facts = [*task_facts(model, found), *_training_facts(trained, found)]
    report.warn(model_warnings(model))
    report.warn(_false_alarm_warnings(model, found))
    if scores is None:
        found |= {"held_out": None, "on_training_rows": None, "constant": None}
        facts.append(("", "without labelled outliers it cannot be scored; see --positive"))
    else:
        headline = constant.headline_metrics(model, scores.predictions)
        found |= _score_figures(headline, scores)
        facts += _score_facts(model, headline, scores)
        aim = Metric.of(None, model.target, model.settings)
        report.warn(constant.uselessness(model, scores.predictions, aim))
    facts += solution_facts(model, found)
    return found, [*column_lines(fates), model.description, *table(facts, left=2)]


def model_warnings(model: Model) -> list[str]:
    certificates = model.machines.certificates
    if (certificates.squared_norm <= _NO_W * certificates.size).all():
        return ["w is all but 0, so the features make next to no difference to the scores."]
    if model.formulation.scheme == "inside" and model.kernel.name in ("linear", "poly"):
        return [
            f"with the {model.kernel.name} kernel the boundary does not close around the rows, so "
            "most far rows will count as normal; use [[kernel=rbf]]."
        ]
    return []


def _false_alarm_warnings(model: Model, found: dict[str, Any]) -> list[str]:
    held_out, settings = found.get("held_out_outside"), model.settings
    if held_out is None or held_out <= (settings.false_alarms or settings.nu) + _MORE_ALARMS:
        return []
    way_out = "Train on more rows" if settings.false_alarms else "See [[false_alarms]]"
    return [f"about {held_out:.0%} of new normal rows will be called outliers. {way_out}."]


def _rejection_figures(trained: Trained) -> dict[str, Any]:
    """The fractions of the rows that a model of one class, or one that rejects, turns away."""
    model, held_out = trained.model, trained.held_out
    figures: dict[str, Any] = {"turned_away": None}
    if model.settings.reject and held_out:
        truth, predicted = held_out.truth, held_out.decision.classes
        figures["turned_away"] = metrics.turned_away(truth, predicted, len(model.classes))
    if model.formulation.scheme == "inside":
        rows = model.training_rows(trained.data)
        figures["outside"] = float(np.mean(Predictor(model).decide(rows, False).classes == 0))
        accuracy = Metric("accuracy", 2)
        figures["held_out_outside"] = 1 - held_out.score(accuracy) if held_out else None
    return figures


def _score_figures(headline: list[BesideConstant], scores: TrainingScores) -> dict[str, Any]:
    own = {beside.metric.name: beside.score for beside in headline}
    return {
        "held_out": own if scores.are_held_out else None,
        "on_training_rows": None if scores.are_held_out else own,
        "constant": {beside.metric.name: beside.constant_score for beside in headline},
    }


def _score_facts(
    model: Model, headline: list[BesideConstant], scores: TrainingScores
) -> Iterator[tuple[str, str]]:
    rows = "on held-out rows" if scores.are_held_out else "on training rows"
    if scores.is_sample:
        rows = f"on {len(scores.predictions.truth):,} training rows"
    for index, beside in enumerate(headline):
        yield "" if index else rows, constant.sentence(model, beside)


def column_lines(fates: dict[str, str]) -> list[str]:
    """Those of one fate share a line."""
    by_fate: dict[str, list[str]] = {}
    for name, fate in fates.items():
        by_fate.setdefault(fate, []).append(name)
    lines = [f"  {fate}: {listed(names)}" for fate, names in by_fate.items()]
    more = [f"  and {len(lines) - _LISTED:,} more kinds (see --json)"] * (len(lines) > _LISTED)
    return ["Columns", *lines[:_LISTED], *more, ""] if lines else []


def model_figures(model: Model) -> dict[str, Any]:
    first = model.machines[0]
    found: dict[str, Any] = {
        "model": model.settings.model,
        "solver": "+".join(sorted(set(model.machines.solvers))),
        "classes": model.target.shown[: len(model.classes)],
        "rows": model.provenance.labelled_rows,
        "universum_rows": model.universum_rows,
        "universum_cost": model.universum_cost,
        "cut": model.calibration.reject_threshold,
        "boundary": model.calibration.decision_threshold,
        "machines": len(model.machines),
        "n_support": len(model.support_rows),
        **totals(model.machines.certificates),
        "settings": model.target.decode_settings(asdict(model.settings)),
    }
    if len(model.machines) == 1:
        if model.formulation.classifies:
            found["margin"] = 1 / model.norm if model.norm else None
        if len(first.thresholds) == 1:
            found["b"] = 0.0 - first.thresholds[0]
            (found["bias_interval"],) = first.certificate.bias_intervals
        else:
            found["thresholds"] = first.thresholds
    if model.settings.hard_margin:
        found["support_rows"] = model.provenance.source_rows(model.support_rows) + 1
        if (normal := _unit_normal(model)) is not None:
            found |= {"features": model.features.indices, "unit_normal": normal}
    return found


def _unit_normal(model: Model) -> np.ndarray | None:
    linear = len(model.machines) == 1 and model.coefficients is None
    return model.vectors[0] / model.norm if linear and model.norm else None


def task_facts(model: Model, found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    columns = counted(len(model.features.indices), model.features.columns.noun)
    yield "data", f"{counted(found['rows'], 'row')}, {columns}"
    scheme = ", each class against the rest" if model.formulation.scheme == "rest" else ""
    machines = f" ({found['machines']:,} machines{scheme})" if found["machines"] > 1 else ""
    for heading, text in model.target.describe():
        yield heading, text + machines
    yield from _universum_facts(model)
    if found["cut"] is not None:
        rule = f"{printable(model.target.words[-1])}, below a confidence of {found['cut']:.4g}"
        far = " or far from the training rows" if model.calibration.envelope else ""
        yield "none of these", rule + far
    if model.settings.class_weight == "ranking":
        yield "rare classes", "fitted at balanced costs, and predicted at their true frequencies"
    if model.settings.operating_point:
        positive = printable(model.target.words[int(model.settings.positive == model.classes[1])])
        moved = f"the boundary is at f = {found['boundary']:.4g}"
        yield "operating point", f"{model.settings.operating_point} of class {positive}; {moved}"


def _training_facts(trained: Trained, found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield from trained.model.target.describe_training_labels(trained.data)
    if "outside" in found:
        outside = f"{found['outside']:.2%} of the training rows"
        if (held_out := found["held_out_outside"]) is not None:
            outside = f"{held_out:.2%} of held-out rows, as new normal ones will be; {outside}"
        yield "outside", outside
    if (choice := trained.choice) is not None:
        errors = f"{choice.error_with:.2%} with the universum, {choice.error_without:.2%} without"
        yield "held-out error", errors
        if choice.share == 0:
            yield "", "the universum did not help beyond chance, so this is the plain SVM"
    if trained.share_in_tube is not None:
        yield "inside the tube", f"{trained.share_in_tube:.1%} of the universum"
    if found["turned_away"]:
        yield "turned away", f"{shares(found['turned_away'])}, when held out"


def solution_facts(model: Model, found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    settings = model.settings
    rows = f": rows {_listed(found['support_rows'], 'd')}" if settings.hard_margin else ""
    yield "support vectors", f"{found['n_support']:,}{rows}"
    if "margin" in found and (model.kernel.is_linear or settings.hard_margin):
        yield "margin", f"{found['margin']:.6g}" if found["margin"] else "none: w is 0"
    if "unit_normal" in found:
        pairs = list(map("{}:{:.6g}".format, model.features.indices, found["unit_normal"]))
        yield "unit normal", _listed(pairs, "")
    if "thresholds" in found:
        yield "thresholds", _listed(found["thresholds"], ".5g")
    yield "objectives", f"primal {found['primal']:.8g}, dual {found['dual']:.8g}"
    gap = f"gap {found['gap']:.1e} (tolerance {settings.tolerance:g})"
    yield "certified", f"{gap}, KKT violation {found['kkt_violation']:.1e}, by {found['solver']}"


def _universum_facts(model: Model) -> Iterator[tuple[str, str]]:
    settings, cost = model.settings, f"cost {model.universum_cost:.4g}"
    cost = f"mean {cost}" if settings.universum_cost == "auto" else cost
    formulation = model.formulation
    width = f", {formulation.universum_role}" if formulation.universum_role else ""
    if model.universum_rows:
        yield "universum", f"{counted(model.universum_rows, 'row')}, {cost}{width}"
    elif model.universum_cost:
        yield "inner ranks" if model.formulation.is_ordinal else "other classes", cost + width
    elif "universum" in formulation.takes and not formulation.is_ordinal:
        yield "universum", "none, so this is the plain SVM"


def _listed(values: Any, form: str) -> str:
    more = f" and {len(values) - _LISTED:,} more (see --json)" if len(values) > _LISTED else ""
    return ", ".join(format(value, form) for value in values[:_LISTED]) + more
