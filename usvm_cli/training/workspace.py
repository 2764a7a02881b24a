"""One set of points under one kernel, on which any number of fits share a plan and a cache."""

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset
from usvm_cli.formulations import Formulation, formulation_for
from usvm_cli.kernels import SMALL, KernelCache, Space, kernel_of
from usvm_cli.model import Machine, Reading
from usvm_cli.runtime import Job, memory
from usvm_cli.settings import Settings
from usvm_cli.solvers import Plan
from usvm_cli.training.preparation import prepare

_BYTES_A_TERM = 200  # in an engine's vectors


class Workspace:
    def __init__(
        self, data: Dataset, settings: Settings, job: Job, fits: int, weights: Floats | None = None
    ) -> None:
        """`fits` is about how many models will be fitted. Rows whose `weights` are 0 are absent."""
        self.job = job
        self.data, self.scaling = prepare(
            data, settings, data.row_weights if weights is None else weights
        )
        formulation, labelled = self.formulation(settings), int(self.data.labelled.sum())
        terms = formulation.term_count(labelled, len(self.data) - labelled)
        purpose = f"a problem of {terms:,.0f} terms"
        memory.require(_BYTES_A_TERM * terms, purpose, "use fewer rows or thresholds")
        self.plan = Plan.for_fits(settings.solver, terms, fits * len(formulation.machines))
        self.space = Space(self.data.points, kernel_of(settings), self.plan.compiled)
        self.space.check_range()
        # A pair of classes uses few of the rows, and gains only from a small, costly matrix.
        reused = formulation.machines_share_rows or (
            self.space.is_costly and self.space.count <= SMALL
        )
        self.cache = KernelCache(
            self.space, job.cache_bytes, self.plan.problems if reused else fits
        )

    def formulation(self, settings: Settings) -> Formulation:
        return formulation_for(self.data, settings)

    def read(self, settings: Settings, machines: list[Machine], rows: Ints) -> Reading:
        """What the machines say of some of these points."""
        supports = (machine.multipliers.support() for machine in machines)
        scores = [self.cache.scores(*support, rows, self.space.precision) for support in supports]
        rule = self.formulation(settings).rule([machine.thresholds for machine in machines])
        return Reading.of(rule, np.stack(scores, axis=1), settings)
