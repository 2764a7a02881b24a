"""One set of points under one kernel, on which any number of fits share a plan and a cache."""

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset
from usvm_cli.formulations import Formulation, formulation_for
from usvm_cli.kernels import MANY_FITS, SMALL_MATRIX_POINTS, RowCache, kernel_of
from usvm_cli.model import Machines, Reading, used_by_class
from usvm_cli.runtime import Job, memory
from usvm_cli.settings import Settings
from usvm_cli.solvers import Plan
from usvm_cli.training.preparation import prepare

_FEW_MACHINES = 50
_BYTES_A_TERM = 200  # in an engine's vectors


class Workspace:
    def __init__(self, data: Dataset, settings: Settings, job: Job, fits: int) -> None:
        """`fits` is about how many models will be fitted."""
        self.job = job
        self.data, self.features = prepare(data, settings)
        formulation, labelled = self.formulation(settings), int(self.data.labelled.sum())
        terms = formulation.term_count(labelled, len(self.data) - labelled)
        purpose = f"a problem of {terms:,.0f} terms"
        memory.require(_BYTES_A_TERM * terms, purpose, "use fewer rows or thresholds")
        self.plan = Plan.for_fits(
            settings.solver, terms, fits * len(formulation.machines), job.lasting
        )
        self.matrix = kernel_of(settings).matrix(self.data, self.plan.compiled)
        self.matrix.check_range()
        # A pair of classes uses few of the rows, and gains only from a small, costly matrix.
        reused = (formulation.machines_share_rows and terms >= self.matrix.count / 2) or (
            self.matrix.hints.is_costly and self.matrix.count <= SMALL_MATRIX_POINTS
        )
        fits = self.plan.problems if reused else fits
        # Most rows of a regression are support vectors, so half the matrix is less than their rows.
        whole = formulation.has_many_support_vectors and self.matrix.hints.is_costly
        fits = max(fits, MANY_FITS) if whole else fits
        self.cache = RowCache(self.matrix, job.cache_bytes, fits, problems=self.plan.problems)

    def formulation(self, settings: Settings) -> Formulation:
        return formulation_for(self.data, settings)

    def read(self, settings: Settings, machines: Machines, rows: Ints) -> Reading:
        """What the machines say of some of these points."""
        table = machines.coefficient_table(self.matrix.count)
        rule = self.formulation(settings).rule(machines.thresholds)
        return Reading.of(rule, self._scores(table, rows), settings)

    def _scores(self, table: sparse.csr_array, rows: Ints) -> Floats:
        precision = self.matrix.hints.precision
        if table.shape[0] <= _FEW_MACHINES:
            return self.cache.matmat(np.arange(self.matrix.count), table, rows, precision)
        support = used_by_class(self.data, table)
        return self.matrix.matmat(support, table[:, support], rows, precision)
