"""The features that weigh most in a linear model's answers."""

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.formulations import sides
from usvm_cli.model import Model


def heaviest(model: Model, top: int) -> dict[str, list[tuple[str, float]]]:
    """For each class, or each way that one score can go: its features by name, with weights."""
    found = {}
    for name, weights in _directions(model).items():
        places = np.argsort(-weights, kind="stable")[: min(top, np.count_nonzero(weights > 0))]
        titles = model.features.columns.titles(model.features.indices[places])
        found[name] = list(zip(titles, weights[places].tolist(), strict=True))
    return found


def _directions(model: Model) -> dict[str, Floats]:
    """A class of many pairs has the mean of its machines' w, each turned in its favour."""
    scheme, count, w = model.formulation.scheme, len(model.classes), model.weights
    if scheme in ("value", "ranks"):
        return {"higher": w[0], "lower": -w[0]}
    if scheme != "rest":
        signs = sides(count)[0]
        w = signs.T @ w[: signs.shape[0]] / (count - 1)
    return dict(zip(model.target.words, w, strict=False))
