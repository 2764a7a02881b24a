"""Describes a trained model, both as a JSON result and as the lines of a printed summary.

Most of a summary is a two-column table. Each of its rows is a `Fact`: a heading and its text.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import asdict

from usvm_cli.cli import constant
from usvm_cli.cli.report import Report, describe_rejections, table
from usvm_cli.errors import printable
from usvm_cli.model import ConstantComparison, Metric, Model, Predictor, metrics
from usvm_cli.problem import totals
from usvm_cli.studies.training_scores import TrainingScores, score_training
from usvm_cli.training import Trained
from usvm_cli.words import counted, listed

Fact = tuple[str, str]

# A printed list is shortened to this many items. The JSON result has them all.
_MAX_LISTED = 20

# The weight vector w counts as zero when |w|^2 is at most this fraction of the objective.
_ZERO_W_FRACTION = 1e-10

# A one-class model earns a warning when the fraction of held-out rows that it calls outliers
# exceeds the fraction that was asked for by more than this.
_EXCESS_FALSE_ALARMS = 0.1


def summarise(
    trained: Trained, column_descriptions: dict[str, str], report: Report
) -> tuple[dict[str, Any], list[str]]:
    """Return the JSON result and the lines for a new model, and give `report` any warnings."""
    model = trained.model
    scores = score_training(trained)
    result = model_result(model) | {
        "universum_choice": trained.choice,
        "universum_in_tube": trained.fraction_in_tube,
        **_rejection_result(trained),
    }
    if column_descriptions:
        result["columns"] = column_descriptions
    facts = [*task_facts(model, result), *_training_facts(trained, result)]
    report.warn(model_warnings(model))
    report.warn(_false_alarm_warnings(model, result))

    if scores is None:
        result |= {"held_out": None, "on_training_rows": None, "constant": None}
        facts.append(("metrics", "none, since no row is labelled as an outlier; see --positive"))
    else:
        headline = constant.headline_metrics(model, scores.predictions)
        result |= _score_result(headline, scores)
        facts += _score_facts(model, headline, scores)
        main_metric = Metric.of(None, model.target, model.settings)
        report.warn(constant.warnings_if_no_better(model, scores.predictions, main_metric))

    facts += solution_facts(model, result)
    return result, [*column_lines(column_descriptions), model.description, *table(facts, left=2)]


def model_warnings(model: Model) -> list[str]:
    """Return the warnings that the model alone gives cause for, without any rows."""
    certificates = model.machines.certificates
    if (certificates.squared_norm <= _ZERO_W_FRACTION * certificates.size).all():
        return [
            "the weight vector w is almost 0, so the features make almost no difference to the "
            "scores."
        ]
    if model.formulation.scheme == "inside" and model.kernel.name in ("linear", "poly"):
        return [
            f"with the {model.kernel.name} kernel the boundary does not close around the rows, so "
            "most distant rows will count as normal; use [[kernel=rbf]]."
        ]
    return []


def _false_alarm_warnings(model: Model, result: dict[str, Any]) -> list[str]:
    """Return a warning if a one-class model flags far more normal rows than was asked."""
    settings = model.settings
    held_out_rate = result.get("held_out_outside")
    requested_rate = settings.false_alarms or settings.nu
    if held_out_rate is None or held_out_rate <= requested_rate + _EXCESS_FALSE_ALARMS:
        return []
    advice = (
        "Train on more rows" if settings.false_alarms else "Set that rate with [[false_alarms]]"
    )
    return [f"about {held_out_rate:.0%} of new normal rows will be called outliers. {advice}."]


def model_result(model: Model) -> dict[str, Any]:
    """Return the entries of the JSON result that come from the model alone."""
    result: dict[str, Any] = {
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
        machine = model.machines[0]
        if model.formulation.classifies:
            result["margin"] = 1 / model.norm if model.norm else None
        if len(machine.thresholds) == 1:
            # The bias is minus the threshold. Subtracting from 0.0 avoids a negative zero.
            result["b"] = 0.0 - machine.thresholds[0]
            (result["bias_interval"],) = machine.certificate.bias_intervals
        else:
            result["thresholds"] = machine.thresholds
    if model.settings.hard_margin:
        # Users count rows from 1.
        result["support_rows"] = model.provenance.source_rows(model.support_rows) + 1
        if (normal := _unit_normal(model)) is not None:
            result |= {"features": model.features.indices, "unit_normal": normal}
    return result


def _unit_normal(model: Model) -> np.ndarray | None:
    """Return w / |w| if the model is a single hyperplane with a nonzero w, or else None."""
    is_hyperplane = len(model.machines) == 1 and model.coefficients is None
    return model.vectors[0] / model.norm if is_hyperplane and model.norm else None


def _rejection_result(trained: Trained) -> dict[str, Any]:
    """Return the JSON entries for the fractions of rows that are rejected or called outliers."""
    model = trained.model
    held_out = trained.held_out
    result: dict[str, Any] = {"turned_away": None}
    if model.settings.reject and held_out:
        predicted = held_out.decision.classes
        result["turned_away"] = metrics.rejected_fractions(
            held_out.truth, predicted, len(model.classes)
        )
    if model.formulation.scheme == "inside":
        rows = model.training_rows(trained.data)
        is_outlier = Predictor(model).decide(rows, exact=False).classes == 0
        result["outside"] = float(np.mean(is_outlier))
        # Every held-out row is normal, so each error is a false alarm.
        accuracy = Metric("accuracy", 2)
        result["held_out_outside"] = 1 - held_out.score(accuracy) if held_out else None
    return result


def _score_result(headline: list[ConstantComparison], scores: TrainingScores) -> dict[str, Any]:
    """Return the JSON entries for the headline metrics, under the key for the rows scored."""
    model_scores = {comparison.metric.name: comparison.score for comparison in headline}
    return {
        "held_out": model_scores if scores.are_held_out else None,
        "on_training_rows": None if scores.are_held_out else model_scores,
        "constant": {comparison.metric.name: comparison.constant_score for comparison in headline},
    }


def column_lines(column_descriptions: dict[str, str]) -> list[str]:
    """Return the lines that say how a table's columns are used. Columns used alike share a line."""
    if not column_descriptions:
        return []
    names_by_description: dict[str, list[str]] = {}
    for name, description in column_descriptions.items():
        names_by_description.setdefault(description, []).append(name)
    lines = [
        f"  {description}: {listed(names)}" for description, names in names_by_description.items()
    ]
    if len(lines) > _MAX_LISTED:
        omitted = len(lines) - _MAX_LISTED
        lines = [*lines[:_MAX_LISTED], f"  and {omitted:,} more kinds (see --json)"]
    return ["Columns", *lines, ""]


def task_facts(model: Model, result: dict[str, Any]) -> Iterator[Fact]:
    """Yield what the model was trained on, and how it turns its scores into predictions."""
    settings = model.settings
    columns = counted(len(model.features.indices), model.features.columns.noun)
    yield "data", f"{counted(result['rows'], 'row')}, {columns}"

    machines = ""
    if result["machines"] > 1:
        scheme = ", each class against the rest" if model.formulation.scheme == "rest" else ""
        machines = f" ({result['machines']:,} machines{scheme})"
    for heading, text in model.target.describe():
        yield heading, text + machines
    yield from _universum_facts(model)

    reject_threshold = result["cut"]
    if reject_threshold is not None:
        label = printable(model.target.words[-1])
        rule = f"predicts {label} if the confidence is below {reject_threshold:.4g}"
        if model.calibration.envelope:
            rule += " or the row is far from the training rows"
        yield "rejection", rule
    if settings.class_weight == "ranking":
        yield "rare classes", "fitted at balanced costs, and predicted at their true frequencies"
    if settings.operating_point:
        positive_index = 1 if settings.positive == model.classes[1] else 0
        positive = printable(model.target.words[positive_index])
        threshold = f"the decision threshold is {result['boundary']:.4g}"
        yield "operating point", f"{settings.operating_point} of class {positive}; {threshold}"


def _universum_facts(model: Model) -> Iterator[Fact]:
    """Yield the size and cost of the universum, or of the classes that act as one."""
    formulation = model.formulation
    terms = f"cost {model.universum_cost:.4g}"
    if model.settings.universum_cost == "auto":  # Each machine then has a cost of its own.
        terms = f"mean {terms}"
    if formulation.universum_role:
        terms += f", {formulation.universum_role}"

    if model.universum_rows:
        yield "universum", f"{counted(model.universum_rows, 'row')}, {terms}"
    elif model.universum_cost:
        heading = "inner ranks" if formulation.is_ordinal else "other classes"
        yield heading, terms
    elif "universum" in formulation.takes and not formulation.is_ordinal:
        yield "universum", "none, so this is the plain SVM"


def _training_facts(trained: Trained, result: dict[str, Any]) -> Iterator[Fact]:
    """Yield what training measured on its rows, which a model file does not keep."""
    yield from trained.model.target.describe_training_labels(trained.data)
    if "outside" in result:
        rates = f"{result['outside']:.2%} of the training rows"
        if (held_out_rate := result["held_out_outside"]) is not None:
            rates = (
                f"{held_out_rate:.2%} of held-out rows (expect this on new normal rows); {rates}"
            )
        yield "called outliers", rates
    if (choice := trained.choice) is not None:
        errors = f"{choice.error_with:.2%} with the universum, {choice.error_without:.2%} without"
        yield "held-out error", errors
        if choice.share == 0:
            yield "", "the universum did not help beyond chance, so this is the plain SVM"
    if trained.fraction_in_tube is not None:
        yield "inside the tube", f"{trained.fraction_in_tube:.1%} of the universum"
    if result["turned_away"]:
        yield "rejected", f"{describe_rejections(result['turned_away'])}, when held out"


def _score_facts(
    model: Model, headline: list[ConstantComparison], scores: TrainingScores
) -> Iterator[Fact]:
    """Yield the headline metrics, under one heading that says which rows were scored."""
    if scores.is_sample:
        heading = f"on {len(scores.predictions.truth):,} training rows"
    elif scores.are_held_out:
        heading = "on held-out rows"
    else:
        heading = "on training rows"
    for comparison in headline:
        yield heading, constant.describe_comparison(model, comparison)
        heading = ""


def solution_facts(model: Model, result: dict[str, Any]) -> Iterator[Fact]:
    """Yield the solution of the optimisation problem, and its certificate."""
    settings = model.settings
    support = f"{result['n_support']:,}"
    if settings.hard_margin:
        support += f": rows {_format_list(result['support_rows'], 'd')}"
    yield "support vectors", support
    if "margin" in result and (model.kernel.is_linear or settings.hard_margin):
        margin = result["margin"]
        yield "margin", f"{margin:.6g}" if margin else "none, since the weight vector w is 0"
    if "unit_normal" in result:
        components = zip(model.features.indices, result["unit_normal"], strict=False)
        yield "unit normal", _format_list([f"{index}:{value:.6g}" for index, value in components])
    if "thresholds" in result:
        yield "thresholds", _format_list(result["thresholds"], ".5g")
    yield "objectives", f"primal {result['primal']:.8g}, dual {result['dual']:.8g}"
    gap = f"duality gap {result['gap']:.1e} (tolerance {settings.tolerance:g})"
    yield "certified", f"{gap}, KKT violation {result['kkt_violation']:.1e}"
    yield "solver", result["solver"]


def _format_list(values: Any, format_spec: str = "") -> str:
    """Return the first values, separated by commas, and say how many more there are."""
    text = ", ".join(format(value, format_spec) for value in values[:_MAX_LISTED])
    if len(values) > _MAX_LISTED:
        text += f" and {len(values) - _MAX_LISTED:,} more (see --json)"
    return text
