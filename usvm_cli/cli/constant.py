"""How a model does beside a constant prediction, in words."""

from usvm_cli.cli.figures import figure, title
from usvm_cli.model import BesideConstant, Metric, Model, Predictions, is_useless

# From this accuracy of a constant, accuracy alone would hide how the rarer classes fare.
_UNEVEN_ACCURACY = 0.6


def constant_words(model: Model, beside: BesideConstant) -> str:
    """Such as "always predicting 2"."""
    name = beside.metric.name
    if name in ("auc", "balanced_accuracy", "average_precision"):
        return "any constant prediction"
    if name == "log_loss":
        return "always predicting the classes' frequencies"
    return model.target.describe_constant(beside.constant, name)


def constant_clause(model: Model, beside: BesideConstant) -> str:
    """Such as "always predicting 2 gets 87.50%"."""
    score = figure(beside.metric.name, beside.constant_score)
    return f"{constant_words(model, beside)} gets {score}"


def sentence(model: Model, beside: BesideConstant) -> str:
    """Such as "accuracy 95.00%, where always predicting 2 gets 87.50%"."""
    name = beside.metric.name
    own = f"{title(name)} {figure(name, beside.score)}"
    return own if beside.is_unbeatable else f"{own}, where {constant_clause(model, beside)}"


def headline_metrics(model: Model, predictions: Predictions) -> list[BesideConstant]:
    """The few metrics that a summary shows for such a model."""
    aim = Metric.of(None, model.target, model.settings)
    if not aim.class_count:
        names = ["rmse", "mae"]
    elif fixed := (model.settings.operating_point or "").partition("=")[0]:
        names = [fixed, "precision", "recall", "auc"]
    else:
        names = [aim.name]
        accuracy = BesideConstant.of(predictions, aim.named("accuracy"))
        if accuracy.constant_score >= _UNEVEN_ACCURACY:
            names += ["accuracy", "auc" if aim.class_count == 2 else "balanced_accuracy"]
    if model.settings.probability:
        names.append("log_loss")
    return [BesideConstant.of(predictions, aim.named(name)) for name in dict.fromkeys(names)]


def uselessness(model: Model, predictions: Predictions, aim: Metric) -> list[str]:
    """A warning if the model does no better than a constant at what it aims at; or none."""
    beside = is_useless(predictions, aim)
    return [] if beside is None else [no_better_warning(model, beside)]


def no_better_warning(model: Model, beside: BesideConstant, when: str = "") -> str:
    name, settings = beside.metric.name, model.settings
    is_rare = name == "accuracy" and beside.constant_score >= _UNEVEN_ACCURACY
    if not model.target.needs_labels:
        advice = "Check that [[positive]] names the outliers' label, or use usvm tune."
    elif is_rare and len(model.classes) == 2 and not settings.abstains:
        advice = "To find the rarer class, train with [[operating_point=f1]], or use usvm tune."
    elif is_rare:
        advice = "To find the rarer classes, train with [[class_weight=balanced]]."
    elif settings.scale == "none" and model.features.columns.are_coordinates:
        advice = "Try [[scale=standard]], another [[kernel]] or usvm tune."
    else:
        advice = "Try another [[kernel]] or usvm tune; or the columns may say nothing of the label."
    return (
        f"{when}the predictions are no better than a constant: {sentence(model, beside)}. {advice}"
    )
