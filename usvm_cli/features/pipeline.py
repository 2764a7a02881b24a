"""The fitted pipeline that turns rows into the points that a kernel sees."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Columns, Dataset, Points, Scaling, fit_scaling
from usvm_cli.features.steps import Step
from usvm_cli.kernels import kernel_of
from usvm_cli.settings import Settings


@dataclass(frozen=True, eq=False)
class Features:
    """Rows go through the `steps` in turn, and then through any `scaling`.

    Scaling stands apart, because a linear model folds it into w, and because a universum is
    generated and a picture is drawn in the user's own units.
    """

    columns: Columns
    indices: Ints  # of the features that training used, ascending
    steps: tuple[Step, ...] = ()
    scaling: Scaling | None = None

    # Any learnt weight of each feature. The scaling's factors include it.
    column_weights: Floats | None = None

    @classmethod
    def fit_steps(cls, data: Dataset, settings: Settings) -> tuple[Self, Dataset]:
        """Fit all but the scaling. Return the pipeline, and the rows as it leaves them."""
        steps = []
        for kind in data.columns.steps:
            if step := kind.fit(data, settings):
                steps.append(step)
                data = step.apply(data)
        return cls(data.columns, data.features, tuple(steps)), data

    @classmethod
    def fit(cls, data: Dataset, settings: Settings) -> tuple[Self, Dataset]:
        """Fit it on the rows that are in the fit. Also return all the rows, not yet scaled."""
        features, data = cls.fit_steps(data, settings)
        if settings.scale == "none":
            return features, data
        scaling = fit_scaling(
            data.points_in_fit(),
            settings.scale,
            shifts_matter=not kernel_of(settings).ignores_shifts,
            only=data.columns.are_scaled(data.features),
        )
        return replace(features, scaling=scaling), data

    @staticmethod
    def depend_on_rows(columns: Columns, settings: Settings) -> bool:
        """Return whether holding rows out could change the points of the others."""
        return settings.scale != "none" or settings.column_weights != "none" or bool(columns.steps)

    def weighted(self, column_weights: Floats) -> Self:
        """Return the pipeline with each feature stretched by its weight, after any scaling."""
        scaling = self.scaling or Scaling(np.zeros(len(self.indices)), np.ones(len(self.indices)))
        scaling = replace(scaling, factor=scaling.factor * column_weights)
        return replace(self, scaling=scaling, column_weights=column_weights)

    def for_model(self, data: Dataset) -> Self:
        """Return the pipeline with what a model should remember of its training rows."""
        return replace(self, columns=self.columns.for_model(data))

    def unscaled(self, data: Dataset) -> Dataset:
        """Take rows through the steps."""
        for step in self.steps:
            data = step.apply(data)
        return data

    def scale(self, points: Points) -> Points:
        """Scale points that have one column for each of `indices`."""
        return self.scaling.apply(points) if self.scaling else points

    def unscale(self, points: Points) -> Points:
        """Take scaled points, such as support vectors, back to the user's units."""
        return self.scaling.undo(points) if self.scaling else points

    @property
    def measured(self) -> dict[str, Floats]:
        """What the steps measured on the training rows, by its field in a model file."""
        return {name: values for step in self.steps for name, values in step.measured.items()}

    def file_fields(self) -> dict[str, Any]:
        """Return what a model file keeps of the pipeline at its top level."""
        fields = {"features": self.indices, **self.columns.file_fields(), **self.measured}
        if self.column_weights is not None:
            fields["column_weights"] = self.column_weights
        if self.scaling is None:
            return fields | {"scaling": None}
        scaling: dict[str, Any] = {"shift": self.scaling.shift, "factor": self.scaling.factor}
        if self.scaling.bends:
            scaling["bends"] = (bend._asdict() for bend in self.scaling.bends)
        return fields | {"scaling": scaling}

    def index_shift_for(self, rows: Dataset) -> int:
        """Return what to add to the rows' indices: 0, unless they seem to be counted otherwise."""
        return self.columns.index_shift_for(rows, self.indices)
