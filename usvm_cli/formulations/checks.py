"""Which settings go together, and with which data."""

from collections.abc import Collection, Iterator, Sequence

from usvm_cli.errors import InputError
from usvm_cli.formulations.formulation import UNIVERSUM_SOURCES, Formulation, formulation_of
from usvm_cli.kernels import kernel_of
from usvm_cli.settings import MODELS

_LINEAR_ENGINES = ("interior-point", "coordinate", "newton")
MARK_THE_UNIVERSUM = (
    "with [[kernel=precomputed]], put the universum in the matrix and mark its rows with "
    "[[universum_label]]"
)
_KERNEL_SETTINGS = ("gamma", "degree", "coef0")


def faults(formulation: Formulation) -> Iterator[str]:
    """Why it cannot be trained as asked."""
    yield from formulation.faults()
    settings, many = formulation.settings, formulation.classes > 2
    if settings.solver in _LINEAR_ENGINES and not kernel_of(settings).is_linear:
        yield f"[[solver={settings.solver}]] is for the linear kernel; use auto or working-set"
    if kernel_of(settings).is_stored and settings.scale != "none":
        yield "[[scale]] is for features, and [[kernel=precomputed]] has none; scale them first"
    if kernel_of(settings).is_stored and settings.make_universum and formulation.takes_universum:
        yield f"[[make_universum]] needs features; {MARK_THE_UNIVERSUM}"
    if settings.operating_point and (many or settings.abstains):
        yield "[[operating_point]] is for two classes, without [[reject]] or [[three_way]]"
    if settings.class_weight == "ranking" and settings.three_way:
        yield "[[three_way]] and [[class_weight=ranking]] each decide the label; choose one"
    if settings.class_weight == "ranking" and formulation.scheme == "rest":
        yield "[[class_weight=ranking]] needs [[multiclass=pairs]]"
    if not settings.three_way:
        return
    if settings.probability or settings.reject:
        other = "probability" if settings.probability else "reject"
        yield f"[[three_way]] and [[{other}]] each decide the label; choose one"
    if many:
        yield "[[three_way]] is for two classes; for more, see [[reject]]"
    if not formulation.takes_universum:
        yield "[[three_way]] needs a model with a universum, such as [[model=usvm]]"
    if formulation.has_universum is False:
        yield "[[three_way]] needs a universum; give one with [[universum]] or [[universum_label]]"
    if settings.universum_cost == 0:
        yield "[[three_way]] needs a [[universum_cost]] above 0"


def refuse_impossible(*formulations: Formulation) -> None:
    """Unless one of them can be trained."""
    if all(found := [next(faults(formulation), None) for formulation in formulations]):
        raise InputError(f"{found[0]}.")


def ineffective_settings(formulation: Formulation) -> dict[str, str]:
    """Each setting that makes no difference, and why."""
    settings, idle = formulation.settings, {}
    for model in reversed(MODELS):
        for name in set(formulation_of(settings.but(model=model)).takes) - {*formulation.takes}:
            idle[name] = (
                f"{formulation.title} takes no {name.replace('_', ' ')}; see [[model={model}]]"
            )
    for name in set(_KERNEL_SETTINGS) - kernel_of(settings).parameters.keys():
        idle[name] = f"the {settings.kernel} kernel has none; choose another with [[kernel]]"
    if settings.hard_margin:
        idle["cost"] = idle["class_weight"] = "[[hard_margin]] makes the cost infinite"
    idle |= dict(reversed([*formulation.idle()]))
    if settings.reject:  # it names the answer, whatever the model
        idle.pop("universum_label", None)
    return idle


def refuse_ineffective(typed: Collection[str], formulations: Sequence[Formulation]) -> None:
    """Refuse a typed flag that takes effect in none of the `formulations`."""
    idle = list(map(ineffective_settings, formulations))
    for name in sorted(typed, key=lambda name: (name not in UNIVERSUM_SOURCES, name)):
        if all(name in reasons for reasons in idle):
            raise InputError(f"[[{name}]] would have no effect: {idle[0][name]}.")
