"""Checks of which settings go together, and with which data."""

from collections.abc import Collection, Iterator, Sequence

from usvm_cli.errors import InputError
from usvm_cli.formulations.formulation import UNIVERSUM_SOURCES, Formulation, formulation_of
from usvm_cli.kernels import kernel_of
from usvm_cli.settings import MODELS

# The solvers that need the linear kernel.
_LINEAR_ENGINES = ("interior-point", "coordinate", "newton")

# The advice in every message about a universum that a precomputed kernel cannot take.
MARK_THE_UNIVERSUM = (
    "with [[kernel=precomputed]], put the universum in the matrix and mark its rows with "
    "[[universum_label]]"
)

# The settings that only some kernels take.
_KERNEL_SETTINGS = ("gamma", "degree", "coef0")


def faults(formulation: Formulation) -> Iterator[str]:
    """Yield each reason why the formulation cannot be trained as asked."""
    yield from formulation.faults()
    settings = formulation.settings
    if settings.solver in _LINEAR_ENGINES and not kernel_of(settings).is_linear:
        yield f"[[solver={settings.solver}]] is for the linear kernel; use auto or working-set"
    if kernel_of(settings).is_precomputed and settings.scale != "none":
        yield "[[scale]] is for features, and [[kernel=precomputed]] has none; scale them first"
    if (
        kernel_of(settings).is_precomputed
        and settings.make_universum
        and formulation.takes_universum
    ):
        yield f"[[make_universum]] needs features; {MARK_THE_UNIVERSUM}"
    for name, value in (("scale", "rank"), ("column_weights", "learn")):
        if getattr(settings, name) == value and not kernel_of(settings).is_radial:
            yield f"[[{name}={value}]] needs [[kernel=laplace]] or [[kernel=rbf]]"
    if settings.column_weights == "learn" and not formulation.target_type.needs_labels:
        yield "[[column_weights=learn]] needs labels to learn from, and a one-class SVM has none"
    if settings.operating_point and (formulation.classes > 2 or settings.abstains):
        yield "[[operating_point]] is for two classes, without [[reject]] or [[three_way]]"
    if settings.class_weight == "ranking" and settings.three_way:
        yield "[[three_way]] and [[class_weight=ranking]] each decide the label; choose one"
    if settings.class_weight == "ranking" and formulation.scheme == "rest":
        yield "[[class_weight=ranking]] needs [[multiclass=pairs]]"
    if settings.three_way:
        yield from _three_way_faults(formulation)


def _three_way_faults(formulation: Formulation) -> Iterator[str]:
    """Yield each reason why the formulation cannot predict the universum as a third label."""
    settings = formulation.settings
    if settings.probability or settings.reject:
        other = "probability" if settings.probability else "reject"
        yield f"[[three_way]] and [[{other}]] each decide the label; choose one"
    if formulation.classes > 2:
        yield "[[three_way]] is for two classes; for more, see [[reject]]"
    if not formulation.takes_universum:
        yield "[[three_way]] needs a model with a universum, such as [[model=usvm]]"
    if formulation.has_universum is False:
        yield "[[three_way]] needs a universum; give one with [[universum]] or [[universum_label]]"
    if settings.universum_cost == 0:
        yield "[[three_way]] needs a [[universum_cost]] above 0"


def refuse_impossible(*formulations: Formulation) -> None:
    """Raise an InputError with the first fault, unless one of the formulations can be trained."""
    first_faults = [next(faults(formulation), None) for formulation in formulations]
    if all(first_faults):
        raise InputError(f"{first_faults[0]}.")


def ineffective_settings(formulation: Formulation) -> dict[str, str]:
    """Return each setting that makes no difference to the formulation, with the reason."""
    settings = formulation.settings
    reasons = {}
    # The models go in reverse, so that the reason names the first one that takes the setting.
    for model in reversed(MODELS):
        other = formulation_of(settings.but(model=model))
        for name in set(other.takes) - set(formulation.takes):
            words = name.replace("_", " ")
            reasons[name] = f"{formulation.title} takes no {words}; see [[model={model}]]"
    for name in set(_KERNEL_SETTINGS) - kernel_of(settings).parameters.keys():
        reasons[name] = f"the {settings.kernel} kernel has none; choose another with [[kernel]]"
    if settings.hard_margin:
        reasons["cost"] = reasons["class_weight"] = "[[hard_margin]] makes the cost infinite"
    # Where the formulation gives several reasons for one setting, its first one stands.
    reasons.update(reversed(list(formulation.idle())))
    if settings.reject:  # the universum's label is what a rejected row gets, whatever the model
        reasons.pop("universum_label", None)
    return reasons


def refuse_ineffective(typed: Collection[str], formulations: Sequence[Formulation]) -> None:
    """Refuse a setting that the user typed if it takes effect in none of the `formulations`."""
    all_reasons = [ineffective_settings(formulation) for formulation in formulations]
    # The universum's sources are reported before any other setting.
    for name in sorted(typed, key=lambda name: (name not in UNIVERSUM_SOURCES, name)):
        if all(name in reasons for reasons in all_reasons):
            raise InputError(f"[[{name}]] would have no effect: {all_reasons[0][name]}.")
