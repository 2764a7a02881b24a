"""The features that weigh most in a model's predictions."""

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.formulations import sides
from usvm_cli.model import Model


def heaviest(model: Model, top: int) -> dict[str, list[tuple[str, float]]]:
    """Return the names and weights of up to `top` features that most favour each class.

    For a regression or ranks, the keys are "higher" and "lower" instead of classes.
    """
    features = {}
    is_legible = model.features.columns.are_legible(model.features.indices)
    for name, weights in _directions(model).items():
        favouring = np.flatnonzero((weights > 0) & is_legible)
        indices = favouring[np.argsort(-weights[favouring], kind="stable")[:top]]
        titles = model.features.columns.titles(model.features.indices[indices])
        features[name] = list(zip(titles, weights[indices].tolist(), strict=True))
    return features


def learnt_weights(model: Model) -> dict[str, float]:
    """Return any learnt weights by the name of their column, with the greatest first."""
    features = model.features
    if features.column_weights is None:
        return {}
    groups, firsts = np.unique(features.columns.weight_groups(features.indices), return_index=True)
    weights = features.column_weights[firsts]
    order = np.argsort(-weights, kind="stable")
    return dict(
        zip(features.columns.group_titles(groups[order]), weights[order].tolist(), strict=True)
    )


def _directions(model: Model) -> dict[str, Floats]:
    """Return the direction in feature space that favours each class, or a higher or lower score.

    With one machine for each pair, it is the mean of the class's w, each signed in its favour.
    """
    scheme = model.formulation.scheme
    w = model.weights
    if scheme in ("value", "ranks"):
        return {"higher": w[0], "lower": -w[0]}
    if scheme != "rest":
        class_count = len(model.classes)
        signs = sides(class_count)[0]
        w = signs.T @ w[: signs.shape[0]] / (class_count - 1)
    return dict(zip(model.target.words, w, strict=False))
