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
from usvm_cli.training import Trial, selection


@dataclass(eq=False)
class Candidate:
    point: Point  # its place in the grid
    universum: str | None  # the name of its data set
    trial: Trial
    requested: bool = True  # False for a plain SVM that is there only as the baseline
    score: float = math.nan
    deviation: float = math.nan  # over the folds
    predictions: Predictions | None = None  # of the held-out rows of every fold
    failure: UsvmError | None = None
    dropped: bool = False  # after the first fold, to which its score belongs

    @property
    def held_out(self) -> Predictions:
        """Of a candidate that has been through every fold."""
        assert self.predictions is not None
        return self.predictions

    @property
    def description(self) -> dict[str, Any]:
        share = self.trial.cost_multiplier
        if share is None:
            return self.point
        return self.point | {"universum_cost": f"{share:g} A/u" if share else 0.0}

    @property
    def is_plain(self) -> bool:
        settings = self.trial.settings
        return self.trial.cost_multiplier == 0 or (
            self.trial.cost_multiplier is None and settings.universum_cost == 0
        )


def candidates_at(
    datasets: Mapping[str | None, Dataset], base: Requested, points: list[Point]
) -> list[Candidate]:
    """Every point of the grid, and a plain SVM beside each that brings none."""
    gammas: dict[tuple[Any, ...], Any] = {}  # each takes a pass over the rows

    def at(point: dict[str, Any], name: str | None, requested: Requested) -> list[Candidate]:
        data = datasets[name]
        try:
            training.check(data, requested.outline)
        except InputError as error:
            return [Candidate(point, name, Trial(requested.outline), failure=error)]
        key = (requested["kernel"], requested["scale"], requested["gamma"])
        settings = training.resolve(data, requested.but(gamma=gammas.get(key, requested["gamma"])))
        gammas[key] = settings.gamma
        # What makes no difference is cleared, so that points that differ only there become one.
        idle = ineffective_settings(formulation_for(data, settings)).keys()
        cleared = {key: base_settings()[key] for key in idle - {"universum", "universum_label"}}
        settings = training.resolve(data, Requested.exactly(settings).but(**cleared))
        point = {key: value for key, value in point.items() if key not in idle}
        return [Candidate(point, name, trial) for trial in selection.candidates(data, settings)]

    requested: dict[str, Candidate] = {}
    baselines: dict[str, Candidate] = {}
    for point in points:
        name = point.get("universum")
        asked = grids.requested_at(point, Requested())
        asked = base.but(**datasets[name].target.encode_settings(asked).given)
        candidates = at(point, name, asked)
        requested |= {repr((name, candidate.trial)): candidate for candidate in candidates}
        if datasets[name].target.learns_classes and not any(one.is_plain for one in candidates):
            plain = asked.but(model=PLAIN, three_way=False)
            (baseline,) = at({key: point[key] for key in point if key != "model"}, name, plain)
            baseline.requested = False
            baselines.setdefault(repr(baseline.trial), baseline)
    return [*requested.values(), *baselines.values()]


def along_path(candidate: Candidate) -> tuple[Any, ...]:
    """Rising costs, since each fit starts from the one before."""
    settings, share = candidate.trial
    rest = repr(settings.but(cost=1, universum_cost=0, model=PLAIN))
    given = 0 if settings.universum_cost == "auto" else settings.universum_cost
    return settings.cost, rest, settings.model != PLAIN, settings.model, given, share or 0
