"""The search of `tune` when the kernel is left open: the steps that an expert would take.

It starts from the linear model, and tries the Laplace kernel with and without learnt column
weights. It then changes one thing at a time, and keeps a change only if it gains beyond chance.
"""

import math
from typing import Any

import numpy as np

from usvm_cli import training
from usvm_cli.settings import rounded
from usvm_cli.studies import aims
from usvm_cli.studies.candidates import Candidate
from usvm_cli.studies.grids import Point
from usvm_cli.studies.kernel_points import COST_STEP, KernelPoints, kernels_to_try
from usvm_cli.studies.preference import Judge, RankingJudge
from usvm_cli.studies.search import FOLDS, Search
from usvm_cli.training import balancing

# Only as many folds are run as hold out so many rows.
_HELD_OUT_ROWS = 1400

# Of two classes, they must also hold out so many rows of the rarer one.
_HELD_OUT_RARE_ROWS = 150

# At least so many are run, since a calibration is judged on one fold and fitted on the others.
_FEWEST_FOLDS = 2

# The first costs of a kernel model, as multiples of the default.
_COSTS = (0.3, 1.0, 3.0, 10.0)

# The costs at which a second kernel or scaling is given its chance.
_FEW_COSTS = (1.0, 10.0)

# The ratio of a linear model's neighbouring costs.
_LINEAR_COST_STEP = 10.0

# The ratio of neighbouring gammas, by kernel.
_GAMMA_STEPS = {"laplace": 2.0, "rbf": 4.0}

# A cost or a gamma is moved by at most so many steps.
_MOST_STEPS = 3

# A model's labels are of use if they find this fraction of the rarer of two classes.
_LEAST_RECALL = 0.3


class Exploration(Search):
    """Takes one step after another, and prefers the simpler of two models that do about as well."""

    _screens = False

    def _used_folds(self) -> int | None:
        sizes = training.class_sizes(self._data)
        # Among many classes errors may be few, and pairs of classes are quick to fit.
        if self._options.folds or self._options.is_exhaustive or len(sizes) > 2:
            return None
        fraction = _HELD_OUT_ROWS / sizes.sum()
        if len(sizes) == 2:
            fraction = max(fraction, _HELD_OUT_RARE_ROWS / max(sizes.min(), 1))
        return int(np.clip(math.ceil(FOLDS * fraction), _FEWEST_FOLDS, FOLDS))

    def _minds_rare_classes(self) -> bool:
        """Among many classes, a kernel model of any use beats a constant on plain accuracy."""
        return self._formulation.classes <= 2 and super()._minds_rare_classes()

    def _default_metric(self) -> str:
        """The AUC tells models of two classes apart on far fewer rows than their errors do."""
        settings = self._settings
        if self._formulation.classes == 2 and not (settings.abstains or settings.operating_point):
            return "auc"
        return super()._default_metric()

    def _try_candidates(self) -> None:
        ranks_two_classes = self.metric.name == "auc" and not self._options.metric
        self._judge = (RankingJudge if ranks_two_classes else Judge)(self.metric)
        weights = self._class_weights()
        shared = {"class_weight": weights[0]} if weights else {}
        self._points = KernelPoints(self._data, self._settings, self._options.fixed, shared)
        linear = curved = None
        for kernel in kernels_to_try(self._data, self._requested):
            if kernel == "linear":
                linear = self._explore_linear()
            else:
                curved = self._explore_kernel(kernel, rival=curved)
            self.preferred = self._judge.better(linear, curved)
        if self.preferred is None:
            return
        if self.preferred is linear:
            linear = self._refined(self.preferred)
        else:
            curved = self._refined(self.preferred)
        if self._points.chooses_universum_cost:
            linear, curved = (each and self._with_universum(each) for each in (linear, curved))
        self.preferred = self._judge.better(linear, curved)
        assert self.preferred is not None
        self.preferred = self._with_useful_labels(self.preferred)

    def _explore_linear(self) -> Candidate | None:
        """Return the best linear model. It may be a poor one until its targets are logarithms."""
        best = self._best(self._points.linear())
        if best is None:
            return None
        return self._with_best_cost(self._changed(best, self._points.with_log_targets(best)))

    def _explore_kernel(self, kernel: str, rival: Candidate | None) -> Candidate | None:
        """Return the best model of that kernel, or the `rival` if that is as good.

        The kernel is dropped early unless it beats all that was tried without column weights.
        """
        to_beat = self._judge.best(
            [each for each in self.ranking if "column_weights" not in each.point]
        )
        scale, best = self._best_scale(kernel, rival)
        if best is None or (rival and self._judge.better(to_beat, best) is not best):
            return rival
        self.preferred = self._judge.better(self.preferred, best)
        if "column_weights" not in self._options.fixed:
            points = self._points.radial(kernel, scale, _COSTS)
            weighted = self._best([point | {"column_weights": "learn"} for point in points])
            best = self._judge.better(best, weighted, 0) or best
        return self._judge.better(rival, self._with_best_cost(self._with_best_gamma(best)))

    def _best_scale(self, kernel: str, rival: Candidate | None) -> tuple[str, Candidate | None]:
        """Return the scaling for that kernel, and its best model. A rival has settled the first."""
        scale = "rank" if kernel == "laplace" else "standard"
        if rival is not None:
            scale = "none" if rival.trial.settings.scale == "none" else scale
            return scale, self._best(self._points.radial(kernel, scale, _FEW_COSTS))
        scaled = self._best(self._points.radial(kernel, scale, _COSTS))
        if self._points.needs_scaling:
            return scale, scaled
        best = self._judge.better(
            scaled, self._best(self._points.radial(kernel, "none", _COSTS)), 0
        )
        return scale if best is scaled else "none", best

    def _with_best_gamma(self, best: Candidate) -> Candidate:
        """Move gamma up or else down while that gains. A higher gamma needs a lower cost."""
        if "gamma" not in best.point:
            return best
        step = _GAMMA_STEPS[best.trial.settings.kernel]
        start = best
        for factor, cost_factor in ((step, 1 / COST_STEP), (1 / step, COST_STEP)):
            for _ in range(_MOST_STEPS):
                point = best.point | {"gamma": rounded(best.point["gamma"] * factor)}
                cost = best.trial.settings.cost
                points = self._points.at_costs(point, [cost, cost * cost_factor])
                moved = self._changed(best, points)
                if moved is best:
                    break
                best = moved
            if best is not start:
                break
        return best

    def _with_best_cost(self, best: Candidate) -> Candidate:
        """Move the cost past either end of those that were tried, while that gains."""
        step = _LINEAR_COST_STEP if best.trial.settings.kernel == "linear" else COST_STEP
        for _ in range(_MOST_STEPS if "cost" in best.point else 0):
            cost = best.point["cost"]
            tried = [
                each.point["cost"]
                for each in self.candidates
                if each.point | {"cost": cost} == best.point
            ]
            costs = [cost * step] if cost == max(tried) else []
            if cost == min(tried):
                costs.append(cost / step)
            moved = self._changed(best, self._points.at_costs(best.point, costs))
            if moved is best:
                break
            best = moved
        return best

    def _refined(self, best: Candidate) -> Candidate:
        """Try the settings that hardly interact with the others."""
        points = self._points
        for changes in (points.with_log_targets, points.with_wide_tube, points.with_other_scheme):
            best = self.preferred = self._changed(best, changes(best))
        for weight in self._class_weights()[1:]:
            point = best.point | {"class_weight": weight}
            best = self._changed(best, points.at_nearby_costs(point, best.trial.settings.cost))
        return best

    def _with_universum(self, plain: Candidate) -> Candidate:
        """Try every automatic cost of the universum. The one of 0 is the plain model itself."""
        point = {name: value for name, value in plain.point.items() if name != "universum_cost"}
        return self._changed(plain, [point])

    def _class_weights(self) -> list[Any]:
        """Return the class weights to try, with the one to start from first."""
        data, minds_errors = self._data, self.metric.name == "accuracy"
        if len(data.classes) > 2 and minds_errors:
            return []
        weights = aims.class_weights_to_try(data, self._formulation, self._requested)
        return weights[::-1] if self._has_rare_class and not minds_errors else weights

    def _with_useful_labels(self, best: Candidate) -> Candidate:
        """Return the winner by AUC with the decision threshold that a user would want.

        The AUC does not mind where the threshold is. That of least error is wanted if it finds the
        rarer class at all, and otherwise the one that balanced costs give.
        """
        if self.metric.name != "auc" or "balanced" not in self._class_weights():
            return best
        if best.trial.settings.class_weight is None:
            if self._finds_the_rare_class(best):
                return best
            return self._reweighted(best, "balanced") or best
        if not balancing.can_balance(self._data, self._settings):
            return best
        moved = self._reweighted(best, "ranking")
        return moved if moved and self._finds_the_rare_class(moved) else best

    def _reweighted(self, best: Candidate, class_weight: str) -> Candidate | None:
        """Return the candidate that differs from `best` in its class weights alone."""
        point = best.point | {"class_weight": class_weight}
        self.try_points([point])
        return self._judge.best([each for each in self.candidates if each.point == point])

    @staticmethod
    def _finds_the_rare_class(candidate: Candidate) -> bool:
        truth, decision, _, _ = candidate.held_out
        is_rare = truth == np.bincount(truth)[:2].argmin()
        return bool(np.mean(decision.classes[is_rare] == truth[is_rare]) >= _LEAST_RECALL)

    def _best(self, points: list[Point]) -> Candidate | None:
        """Try the points, and return the best new candidate, if any could be scored."""
        return self._judge.best(self.try_points(points)) if points else None

    def _changed(self, best: Candidate, points: list[Point]) -> Candidate:
        """Try the points, and return the best of them if it gains beyond chance, or else `best`."""
        return self._judge.better(best, self._best(points)) or best
