"""What a search tries at each point of its grid."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from usvm_cli import training
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, UsvmError
from usvm_cli.formulations import formulation_for, ineffective_settings
from usvm_cli.model import Predictions
from usvm_cli.settings import PLAIN, Requested, base_settings
from usvm_cli.studies import grids
from usvm_cli.studies.grids import Point
from usvm_cli.training import Trial, universum_cost


@dataclass(eq=False)
class Candidate:
    """One choice of settings in a search, and how it has done on the folds so far."""

    point: Point  # the point of the grid that it comes from
    universum: str | None  # the name of its data set
    trial: Trial
    requested: bool = True  # False for a plain SVM that is there only as the baseline
    score: float = math.nan
    deviation: float = math.nan  # the standard deviation of the score over the folds
    predictions: Predictions | None = None  # for the held-out rows of every fold
    failure: UsvmError | None = None
    dropped: bool = False  # whether the first fold ruled it out; `score` is then that fold's

    @property
    def key(self) -> str:
        """A text that is equal for candidates which would give the same model."""
        return repr((self.universum, self.trial, self.requested))

    @property
    def held_out(self) -> Predictions:
        """The held-out predictions of a candidate that has been through every fold."""
        assert self.predictions is not None
        return self.predictions

    @property
    def description(self) -> dict[str, Any]:
        """The settings to show for it: its point, and any universum cost in units of A/u."""
        multiplier = self.trial.cost_multiplier
        if multiplier is None:
            return self.point
        return self.point | {"universum_cost": f"{multiplier:g} A/u" if multiplier else 0.0}

    @property
    def is_plain(self) -> bool:
        """Whether the universum has no cost, which makes the model a plain SVM."""
        if self.trial.cost_multiplier is None:
            return self.trial.settings.universum_cost == 0
        return self.trial.cost_multiplier == 0


def candidates_at(
    datasets: Mapping[str | None, Dataset], base: Requested, points: list[Point]
) -> list[Candidate]:
    """Return the distinct candidates at these points, followed by any baselines.

    A point of a classifier that yields no plain SVM gets one as its baseline.
    """
    # Resolved gammas are remembered, since each takes a pass over the rows.
    gammas: dict[tuple[Any, ...], Any] = {}

    def expand(point: Point, universum: str | None, requested: Requested) -> list[Candidate]:
        """Return one candidate for each universum cost to try, or a single failed one."""
        data = datasets[universum]
        try:
            training.check(data, requested.outline)
        except InputError as error:
            return [Candidate(point, universum, Trial(requested.outline), failure=error)]
        key = (requested["kernel"], requested["scale"], requested["gamma"])
        settings = training.resolve(data, requested.but(gamma=gammas.get(key, requested["gamma"])))
        gammas[key] = settings.gamma
        # Settings without effect are reset, so that points that differ only there become one.
        ineffective = ineffective_settings(formulation_for(data, settings)).keys()
        defaults = {
            name: base_settings()[name] for name in ineffective - {"universum", "universum_label"}
        }
        settings = training.resolve(data, Requested.exactly(settings).but(**defaults))
        point = {name: value for name, value in point.items() if name not in ineffective}
        trials = universum_cost.candidates(data, settings)
        return [Candidate(point, universum, trial) for trial in trials]

    distinct: dict[str, Candidate] = {}
    baselines: dict[str, Candidate] = {}
    for point in points:
        universum = point.get("universum")
        target = datasets[universum].target
        from_point = grids.requested_at(point, Requested())
        requested = base.but(**target.encode_settings(from_point).given)
        candidates = expand(point, universum, requested)
        distinct |= {candidate.key: candidate for candidate in candidates}
        if target.learns_classes and not any(candidate.is_plain for candidate in candidates):
            plain_point = {name: value for name, value in point.items() if name != "model"}
            (baseline,) = expand(
                plain_point, universum, requested.but(model=PLAIN, three_way=False)
            )
            baseline.requested = False
            baselines.setdefault(repr(baseline.trial), baseline)
    return [*distinct.values(), *baselines.values()]


def warm_start_order(candidate: Candidate) -> tuple[Any, ...]:
    """Return a sort key that puts costs in rising order, since each fit starts from the last."""
    settings, multiplier = candidate.trial
    other_settings = repr(settings.but(cost=1, universum_cost=0, model=PLAIN))
    universum_cost = 0 if settings.universum_cost == "auto" else settings.universum_cost
    return (
        settings.cost,
        other_settings,
        settings.model != PLAIN,
        settings.model,
        universum_cost,
        multiplier or 0,
    )
