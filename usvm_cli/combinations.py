"""Which settings go together, and with which data."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from usvm_cli.errors import InputError
from usvm_cli.settings import Settings

LINEAR_ENGINES = ("interior-point", "coordinate")
_UNIVERSUM_SOURCES = ("universum", "universum_label", "make_universum")


class Shape(NamedTuple):
    """What matters here about the data."""

    classes: int
    has_universum: bool


def takes_universum(settings: Settings, classes: int) -> bool:
    return settings.model == "usvm" or (settings.model != "svm" and classes <= 2)


def refuse_impossible(settings: Settings, shape: Shape | None = None) -> None:
    """Without `shape`, only what is impossible on any data is refused."""
    many = shape is not None and shape.classes > 2
    faults = {
        "K-SVCR needs [[delta]] below 1; [[model=usvm]] allows any width": (
            settings.model == "ksvcr" and settings.epsilon >= 1
        ),
        f"[[solver={settings.solver}]] is for the linear kernel; use auto or working-set": (
            settings.solver in LINEAR_ENGINES and settings.kernel != "linear"
        ),
        "[[three_way]] and [[probability]] each decide the label; choose one": (
            settings.three_way and settings.probability
        ),
        "[[three_way]] needs a model with a universum: usvm, ksvcr or svorm": (
            settings.three_way and settings.model == "svm"
        ),
        "[[three_way]] is for two classes, and the data have more; if one is the universum, "
        "name it with [[universum_label]]": settings.three_way and many,
        "[[three_way]] needs a universum; give one with [[universum]] or [[universum_label]]": (
            settings.three_way and shape is not None and not shape.has_universum
        ),
        "[[three_way]] needs a [[universum_cost]] above 0": (
            settings.three_way and settings.universum_cost == 0
        ),
        "[[three_way]] needs an [[epsilon]] above 0, or nothing is inside the tube": (
            settings.three_way and settings.epsilon == 0 and settings.model != "svorm"
        ),
        "[[probability]] is for two classes, and the data have more": settings.probability and many,
        "SVORM on three or more ranks needs a [[universum_cost]] above 0, for the inner ranks": (
            settings.model == "svorm" and many and settings.universum_cost == 0
        ),
    }
    for message, applies in faults.items():
        if applies:
            raise InputError(message + ".")


def refuse_idle(
    typed: Collection[str], candidates: Sequence[tuple[Settings, Shape | None]]
) -> None:
    """Refuse a typed flag that takes effect in none of the `candidates`."""
    for name in sorted(typed, key=lambda name: (name not in _UNIVERSUM_SOURCES, name)):
        reasons = [why_idle(name, *candidate) for candidate in candidates]
        if all(reasons):
            raise InputError(f"[[{name}]] would have no effect: {reasons[0]}.")


def why_idle(name: str, settings: Settings, shape: Shape | None = None) -> str | None:
    """Why a setting makes no difference, if it makes none."""
    model = settings.model
    many = shape is not None and shape.classes > 2
    two = shape is not None and not many
    lone = shape is not None and not shape.has_universum and (two or model == "usvm")
    tube = ("universum_cost", "epsilon")
    rules = [
        (
            ("gamma",),
            settings.kernel == "linear",
            "the kernel is linear; use [[kernel=rbf]] or [[kernel=poly]]",
        ),
        (("degree", "coef0"), settings.kernel != "poly", "it belongs to [[kernel=poly]]"),
        (("cost", "class_weight"), settings.hard_margin, "[[hard_margin]] makes the cost infinite"),
        (("thresholds",), model != "svorm", "it belongs to [[model=svorm]]"),
        (("thresholds",), lone, "two ranks have one threshold"),
        (("vote",), model != "ksvcr", "it belongs to [[model=ksvcr]]"),
        (("vote",), two, "two classes need no vote; see [[three_way]]"),
        (("universum_size",), not settings.make_universum, "it belongs to [[make_universum]]"),
        (
            (*_UNIVERSUM_SOURCES, *tube),
            model == "svm",
            "[[model=svm]] takes no universum; use usvm",
        ),
        (
            _UNIVERSUM_SOURCES,
            many and not takes_universum(settings, 3),
            f"on three or more classes [[model={model}]] takes no universum; use [[model=usvm]]",
        ),
        (("epsilon",), model == "svorm", "SVORM learns the width of its tube"),
        (
            ("universum_cost",),
            many and model == "svorm" and settings.hard_margin,
            "[[hard_margin]] makes every rank's cost infinite",
        ),
        (tube, lone, "there is no universum; give one with [[universum]]"),
    ]
    return next((why for names, applies, why in rules if applies and name in names), None)
