"""A model's machines, held field by field, since there may be half a million."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, concatenate, fields_of, take_rows
from usvm_cli.data import points as layout
from usvm_cli.model.machine import Machine, Multipliers
from usvm_cli.problem import Certificate, HingeProblem


@dataclass(frozen=True, slots=True, eq=False)
class Machines:
    """A sequence of `Machine`, in which each field has one entry for each machine.

    The exception is `multipliers`, which holds those of all the machines end to end. Machine m has
    the ones from starts[m] up to starts[m + 1].
    """

    classes: Ints
    universum_costs: Floats
    multipliers: Multipliers
    starts: Ints
    certificates: Certificate
    solvers: list[str]
    margin_rows: list[Ints | None]

    @classmethod
    def of(cls, machines: Sequence[Machine]) -> Self:
        """Pack separate machines together."""
        classes, costs, multipliers, certificates, solvers, margin_rows = fields_of(machines)
        counts = [len(machine_multipliers.row) for machine_multipliers in multipliers]
        return cls(
            classes=np.array(classes, int),
            universum_costs=np.array(costs, float),
            multipliers=concatenate(multipliers),
            starts=np.cumsum([0, *counts]),
            certificates=Certificate.batch(certificates),
            solvers=solvers,
            margin_rows=margin_rows,
        )

    @classmethod
    def solved(
        cls,
        classes: Ints,
        costs: Floats,
        batch: HingeProblem,
        solution: tuple[Floats, Certificate],
        solver: str,
    ) -> Self:
        """Return a machine for each problem of a batch, given its multipliers and certificates."""
        alpha, certificates = solution
        count = len(classes)
        return cls(
            classes=classes,
            universum_costs=costs,
            multipliers=Multipliers.of(batch, alpha),
            starts=np.append(0, np.count_nonzero(alpha, axis=1).cumsum()),
            certificates=certificates._replace(hard_shortfall=np.zeros(count)),
            solvers=[solver] * count,
            margin_rows=[None] * count,
        )

    @classmethod
    def gathered(cls, groups: Sequence[Self], order: Ints) -> Self:
        """Join groups of machines, and reorder them. `order` indexes the groups laid end to end.

        A single group is taken to be in order already.
        """
        if len(groups) == 1:
            return groups[0]

        # Each machine's run of multipliers moves as a whole, from its old start to its new one.
        counts = np.concatenate([np.diff(group.starts) for group in groups])
        starts = np.append(0, counts[order].cumsum())
        moves = (counts.cumsum() - counts)[order] - starts[:-1]
        sources = np.arange(starts[-1]) + moves.repeat(counts[order])

        solvers = list(chain.from_iterable(group.solvers for group in groups))
        margin_rows = list(chain.from_iterable(group.margin_rows for group in groups))
        indices = order.tolist()
        return cls(
            classes=concatenate([group.classes for group in groups])[order],
            universum_costs=concatenate([group.universum_costs for group in groups])[order],
            multipliers=take_rows(concatenate([group.multipliers for group in groups]), sources),
            starts=starts,
            certificates=take_rows(concatenate([group.certificates for group in groups]), order),
            solvers=[solvers[index] for index in indices],
            margin_rows=[margin_rows[index] for index in indices],
        )

    def __len__(self) -> int:
        return len(self.solvers)

    def __getitem__(self, index: int) -> Machine:
        span = slice(*self.starts[index : index + 2])
        # A certificate's first three fields are arrays over the thresholds. The rest are numbers.
        arrays = [field[index] for field in self.certificates[:3]]
        numbers = [field.item(index) for field in self.certificates[3:]]
        return Machine(
            classes=tuple(self.classes[index].tolist()),
            universum_cost=self.universum_costs.item(index),
            multipliers=Multipliers(*(field[span] for field in self.multipliers)),
            certificate=Certificate(*arrays, *numbers),
            solver=self.solvers[index],
            margin_rows=self.margin_rows[index],
        )

    def __iter__(self) -> Iterator[Machine]:
        for index in range(len(self)):
            yield self[index]

    @property
    def thresholds(self) -> Floats:
        return self.certificates.thresholds

    def shifted(self, offsets: Floats) -> Self:
        """Return the machines for scores that are greater by each machine's offset."""
        return replace(self, certificates=self.certificates.shifted(offsets[:, None]))

    def scaled(self, unit: float) -> Self:
        """Return the machines for a problem whose margins and costs are `unit` times as large."""
        multipliers = self.multipliers._replace(alpha=self.multipliers.alpha * unit)
        return replace(self, multipliers=multipliers, certificates=self.certificates.scaled(unit))

    def coefficient_table(self, point_count: int) -> sparse.csr_array:
        """Return each machine's w as a row of coefficients, one for each training point."""
        row, sign, _, alpha = self.multipliers
        # A key is the index of a cell in the flattened table.
        first_keys = np.arange(len(self) + 1) * point_count
        keys = row + first_keys[:-1].repeat(np.diff(self.starts))
        order = keys.argsort(kind="stable")
        keys = keys[order]

        # A point may have several terms in one machine. They are added up, and may cancel.
        is_new_key = np.ones(len(keys), dtype=bool)
        is_new_key[1:] = keys[1:] != keys[:-1]
        # Adding 0.0 gives floats even when there are no multipliers.
        values = np.bincount(is_new_key.cumsum() - 1, (sign * alpha)[order]) + 0.0
        is_nonzero = values != 0
        keys = keys[is_new_key][is_nonzero]

        counts = np.diff(keys.searchsorted(first_keys))
        columns = keys - first_keys[:-1].repeat(counts)
        return layout.from_rows(values[is_nonzero], columns, counts, point_count)

    def support_rows(self, table: sparse.csr_array) -> Ints:
        """Return the training rows that are support vectors, given the `coefficient_table`."""
        touching = [rows for rows in self.margin_rows if rows is not None]
        return np.flatnonzero(np.bincount(np.concatenate([table.indices, *touching])))
