"""Describes how a model does beside the best constant prediction, and warns if it is no better."""

from usvm_cli.cli.metric_text import format_metric, metric_title
from usvm_cli.model import ConstantComparison, Metric, Model, Predictions, is_useless

# When a constant prediction is at least this accurate, the classes are so uneven that accuracy
# alone would hide how the rarer ones fare.
_UNEVEN_ACCURACY = 0.6


def describe_constant_score(model: Model, comparison: ConstantComparison) -> str:
    """Return a clause such as "always predicting 2 gets 87.50%"."""
    name = comparison.metric.name
    if name in ("auc", "balanced_accuracy", "average_precision"):
        constant = "any constant prediction"
    elif name == "log_loss":
        constant = "always predicting the classes' frequencies"
    else:
        constant = model.target.describe_constant(comparison.constant, name)
    return f"{constant} gets {format_metric(name, comparison.constant_score)}"


def describe_comparison(model: Model, comparison: ConstantComparison) -> str:
    """Return a phrase such as "accuracy 95.00%, where always predicting 2 gets 87.50%"."""
    name = comparison.metric.name
    model_score = f"{metric_title(name)} {format_metric(name, comparison.score)}"
    if comparison.is_unbeatable:
        return model_score
    return f"{model_score}, where {describe_constant_score(model, comparison)}"


def headline_metrics(model: Model, predictions: Predictions) -> list[ConstantComparison]:
    """Return the few metrics that a summary shows for this model, each beside a constant's."""
    main_metric = Metric.of(None, model.target, model.settings)
    operating_metric = (model.settings.operating_point or "").partition("=")[0]
    if not main_metric.class_count:
        names = ["rmse", "mae"]
    elif operating_metric:
        names = [operating_metric, "precision", "recall", "auc"]
    else:
        names = [main_metric.name]
        accuracy = ConstantComparison.of(predictions, main_metric.named("accuracy"))
        if accuracy.constant_score >= _UNEVEN_ACCURACY:
            names += ["accuracy", "auc" if main_metric.class_count == 2 else "balanced_accuracy"]
    if model.settings.probability:
        names.append("log_loss")
    distinct_names = dict.fromkeys(names)
    return [ConstantComparison.of(predictions, main_metric.named(name)) for name in distinct_names]


def warnings_if_no_better(model: Model, predictions: Predictions, metric: Metric) -> list[str]:
    """Return one warning if the model does no better than a constant by `metric`, or else none."""
    comparison = is_useless(predictions, metric)
    return [] if comparison is None else [no_better_warning(model, comparison)]


def no_better_warning(model: Model, comparison: ConstantComparison, is_tuned: bool = False) -> str:
    """Return the warning that a model is no better than a constant, with what to try next."""
    fault = (
        f"the predictions are no better than a constant: {describe_comparison(model, comparison)}"
    )
    if is_tuned:
        return f"in cross-validation, {fault}. The features may be unrelated to the label."
    return f"{fault}. {_advice(model, comparison)}"


def _advice(model: Model, comparison: ConstantComparison) -> str:
    """Return the likeliest remedy for a model that is no better than a constant."""
    settings = model.settings
    has_rare_class = (
        comparison.metric.name == "accuracy" and comparison.constant_score >= _UNEVEN_ACCURACY
    )
    if not model.target.needs_labels:
        return "Check that [[positive]] names the outliers' label, or use usvm tune."
    if has_rare_class and len(model.classes) == 2 and not settings.abstains:
        return "To find the rarer class, train with [[operating_point=f1]], or use usvm tune."
    if has_rare_class:
        return "To find the rarer classes, train with [[class_weight=balanced]]."
    if settings.scale == "none" and model.features.columns.are_coordinates:
        return "Try [[scale=standard]], another [[kernel]] or usvm tune."
    return (
        "Try another [[kernel]] or usvm tune. "
        "If neither helps, the features may be unrelated to the label."
    )
