"""One set of points under one kernel, on which any number of fits share a plan and a cache."""

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset
from usvm_cli.features import Features
from usvm_cli.formulations import Formulation, formulation_for
from usvm_cli.kernels import (
    MANY_FITS,
    SMALL_MATRIX_POINTS,
    RowCache,
    kernel_of,
    training_matrix,
    whole_if_narrow,
)
from usvm_cli.model import Machines, Reading, used_by_class
from usvm_cli.runtime import Job, memory
from usvm_cli.settings import Settings
from usvm_cli.solvers import Plan

# Up to this many machines are scored one by one through the cache. More of them share most of
# their support vectors, and are scored together.
_FEW_MACHINES = 50

# The memory that each term takes in an engine's vectors.
_BYTES_PER_TERM = 200


class Workspace:
    """Prepared rows with their kernel matrix, its row cache, and the plan for solving over them."""

    def __init__(
        self, data: Dataset, features: Features, settings: Settings, job: Job, fits: int
    ) -> None:
        """The `data` have been through the `features`. About `fits` models will be fitted."""
        self.job = job
        self.data, self.features = data, features

        formulation = self.formulation(settings)
        labelled = int(self.data.labelled.sum())
        terms = formulation.term_count(labelled, len(self.data) - labelled)
        purpose = f"a problem of {terms:,.0f} terms"
        memory.require(_BYTES_PER_TERM * terms, purpose, "use fewer rows or thresholds")
        problems = fits * len(formulation.machines)
        self.plan = Plan.for_fits(settings.solver, terms, problems, job.expects_more_fits)

        self.matrix = training_matrix(kernel_of(settings), self.data, self.plan.compiled)
        self.matrix.check_range()
        uses = self._expected_uses(formulation, terms, fits)
        # Batches have float64 values of their own. Folds keep to float32, by which their memory
        # is planned.
        values, budget = self.matrix, job.cache_bytes
        if fits == 1 and uses < MANY_FITS and terms > self.batch_limit(settings):
            values = whole_if_narrow(self.matrix, budget)
        if values is not self.matrix:
            budget -= values.points.nbytes
        self.cache = RowCache(values, budget, uses)

    def _expected_uses(self, formulation: Formulation, terms: float, fits: int) -> int:
        """Estimate how many problems will use most of the matrix, and so gain from a cache."""
        is_costly, count = self.matrix.hints.is_costly, self.matrix.count
        uses_most_rows = formulation.machines_share_rows and terms >= count / 2
        problems = self.plan.problems
        # A pair of classes uses few of the rows, and gains only from a small, costly matrix.
        is_worth_filling = is_costly and count <= SMALL_MATRIX_POINTS and problems >= MANY_FITS
        uses = problems if uses_most_rows or is_worth_filling else fits
        # Most rows of a regression are support vectors, so computing half of the symmetric matrix
        # at once costs less than computing their rows.
        return max(uses, MANY_FITS) if formulation.has_many_support_vectors and is_costly else uses

    def formulation(self, settings: Settings) -> Formulation:
        return formulation_for(self.data, settings)

    def batch_limit(self, settings: Settings) -> int:
        """Return the most terms in a machine that is solved in a batch."""
        shares_rows = self.formulation(settings).machines_share_rows
        return self.plan.batch_limit(self.matrix, shares_rows, settings.cost)

    def read(self, settings: Settings, machines: Machines, rows: Ints) -> Reading:
        """Return the machines' scores and decisions for some of this workspace's rows."""
        table = machines.coefficient_table(self.matrix.count)
        rule = self.formulation(settings).rule(machines.thresholds)
        return Reading.of(rule, self._scores(table, rows), settings)

    def _scores(self, table: sparse.csr_array, rows: Ints) -> Floats:
        """Return the scores of `rows`, with a column for each machine of the coefficient table."""
        precision = self.matrix.hints.precision
        if table.shape[0] <= _FEW_MACHINES:
            return self.cache.matmat(np.arange(self.matrix.count), table, rows, precision)
        support = used_by_class(self.data, table)
        return self.matrix.matmat(support, table[:, support], rows, precision)
