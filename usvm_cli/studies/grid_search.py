"""The search of `tune` over a grid: the user's own, or one that suits a given kernel."""

import math

from usvm_cli.kernels import kernel_of
from usvm_cli.studies import aims, grids
from usvm_cli.studies.grids import Point
from usvm_cli.studies.search import Search

# How many steps the search may take past the edges of the default grid.
_MOST_GROWTH = 6


class GridSearch(Search):
    """Tries every point of a grid, and ranks them by their scores alone."""

    _screens = True

    def _try_candidates(self) -> None:
        """Try the grid. A default grid also grows past any edge that wins, and is then refined."""
        grid, fixed = self._options.grid, self._options.fixed
        if grid:
            self.try_points(self._with_class_weights(grids.points_of(grid), is_default=False))
            return
        points = grids.default_points(self._data, self._requested, self._settings, fixed)
        points = self._with_class_weights(points, is_default=True)
        for _ in range(_MOST_GROWTH + 1):
            self.try_points(points)
            tried = [*self.ranking, *self.dropped, *self.failed]
            losses = [self.metric.loss(candidate.score) for candidate in self.ranking]
            losses += [math.inf] * (len(tried) - len(losses))
            points = grids.beyond([candidate.point for candidate in tried], losses)
            if not points:
                break
        if self.ranking:
            self.try_points(grids.refinements(self.ranking[0].point))
            may_learn = "column_weights" not in fixed and self._data.target.needs_labels
            if may_learn and kernel_of(self._settings).is_radial:
                self.try_points([self.ranking[0].point | {"column_weights": "learn"}])

    def _with_class_weights(self, points: list[Point], is_default: bool) -> list[Point]:
        """Return the points with and without balanced class weights, where those could win.

        A grid from the user gets them only if a class is rare.
        """
        if self._has_rare_class:
            wanted = is_default or self._settings.needs_ranking or not self._options.metric
        else:
            balance_matters = self._settings.needs_ranking or self.metric.name != "accuracy"
            is_one_machine = len(self._formulation.machines) == 1
            wanted = is_default and balance_matters and is_one_machine
        weights = aims.class_weights_to_try(self._data, self._formulation, self._requested)
        if not wanted or not weights or "class_weight" in points[0]:
            return points
        return [
            point | {"class_weight": weight}
            for weight in weights
            for point in points
            if (weight, point.get("multiclass")) != ("ranking", "rest")
        ]
