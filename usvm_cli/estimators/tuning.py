"""`tune` for Python: the command's search, on an estimator and its arguments."""

import warnings
from typing import Any

from sklearn.base import clone

from usvm_cli import settings
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, as_argument, format_settings
from usvm_cli.estimators.base import Estimator
from usvm_cli.runtime import Job
from usvm_cli.settings import Requested
from usvm_cli.studies import tuning
from usvm_cli.studies.search import Options
from usvm_cli.training import Trained


def tune[Fitted: Estimator](
    estimator: Fitted,
    X: Any,
    y: Any,
    *,
    metric: str | None = None,
    folds: int | None = None,
    exhaustive: bool = False,
    **fit_arguments: Any,
) -> Fitted:
    """Search for the best settings as `usvm tune` does, and return a fitted copy of the estimator.

    Parameters
    ----------
    estimator : USVM, KSVCR, SVORM or SVR
        Each argument that differs from its default stays fixed, and the rest are searched.
    X, y, **fit_arguments
        As for the estimator's `fit`, which may also take `universum`, `sample_weight` and `groups`.
    metric : str
        What to rank the candidates by. The default suits the model.
    folds : int
        The number of folds, all of which are then used.
    exhaustive : bool
        Whether to score every candidate on every fold of all the rows.

    Returns
    -------
    A copy with the winning settings as its arguments. Its `search_` is a dict of the `metric`, the
    `score` to expect on new rows, those of a `constant` and of the best `linear` model, the `best`
    settings and all the `trials`.
    """
    if not isinstance(estimator, Estimator) or "one-class" in estimator._models:
        raise InputError(
            "tune takes a USVM, KSVCR, SVORM or SVR, which has labels to be judged by, and no "
            "pipeline; give it a data frame, and it will encode and scale the columns."
        )
    if folds is not None and (not isinstance(folds, int) or folds < 2):
        raise InputError(f"folds must be a whole number from 2, not {folds!r}.")
    fitted = clone(estimator)
    defaults = type(fitted)().get_params()
    given = [name for name, value in fitted.get_params().items() if value != defaults[name]]
    fixed = [name for name in given if fitted.get_params()[name] != "auto"]
    options = Options({}, fixed, folds, metric and settings.parse_metric(metric), exhaustive)
    results = []

    def search(data: Dataset, requested: Requested, job: Job) -> Trained:
        results.append(tuning.tune({None: data}, requested, options, job))
        return results[0].trained

    fitted._fit_rows = search
    try:
        fitted.fit(X, y, **fit_arguments)
    finally:
        del fitted._fit_rows
    (result,) = results
    for warning in result.warnings:
        warnings.warn(format_settings(warning, as_argument), stacklevel=2)

    found, linear = result.search, result.search.best_linear
    chosen = fitted.model_.settings
    names = {"cost", *found.ranking[0].point}
    if fitted.model_.universum_rows and chosen.universum_cost != "auto":
        names.add("universum_cost")
    best = {name: getattr(chosen, name) for name in sorted(names) if name in defaults}
    fitted.set_params(**best)
    fitted.search_ = {
        "metric": found.metric.name,
        "score": found.estimate.score,
        "constant": found.estimate.constant_score,
        "linear": linear and linear.score,
        "best": best,
        "trials": [{"settings": each.description, "score": each.score} for each in found.ranking],
    }
    if found.is_useless:
        warnings.warn("in cross-validation, the model is no better than a constant.", stacklevel=2)
    return fitted
