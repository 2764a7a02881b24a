"""A model's machines, held field by field, since there may be half a million."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, concatenate, fields_of, take_rows
from usvm_cli.data import points as layout
from usvm_cli.model.machine import Machine, Multipliers
from usvm_cli.problem import Certificate, HingeProblem


@dataclass(frozen=True, slots=True, eq=False)
class Machines:
    classes: Ints  # each field has a line a machine, except that ...
    universum_costs: Floats
    multipliers: Multipliers  # ... these are end to end, from starts[m] to starts[m + 1]
    starts: Ints
    certificates: Certificate
    solvers: list[str]
    margin_rows: list[Ints | None]

    @classmethod
    def of(cls, machines: Sequence[Machine]) -> Self:
        classes, costs, multipliers, certificates, solvers, margin_rows = fields_of(machines)
        starts = np.cumsum([0, *(len(one.row) for one in multipliers)])
        stacked = Certificate.batch(certificates)
        fields = (
            np.array(classes, int),
            np.array(costs, float),
            concatenate(multipliers),
            starts,
            stacked,
        )
        return cls(*fields, solvers, margin_rows)

    @classmethod
    def solved(
        cls,
        classes: Ints,
        costs: Floats,
        stack: HingeProblem,
        found: tuple[Floats, Certificate],
        solver: str,
    ) -> Self:
        """From each line's multipliers and certificate."""
        (alpha, certificates), count = found, len(classes)
        starts = np.append(0, np.count_nonzero(alpha, axis=1).cumsum())
        certificates = certificates._replace(hard_shortfall=np.zeros(count))
        fields = classes, costs, Multipliers.of(stack, alpha), starts, certificates
        return cls(*fields, [solver] * count, [None] * count)

    @classmethod
    def gathered(cls, parts: Sequence[Self], order: Ints) -> Self:
        """The machines of all the `parts`, numbered through, in that order."""
        if len(parts) == 1:
            return parts[0]

        def column(name: str) -> list[Any]:
            return [getattr(part, name) for part in parts]

        def picked(name: str) -> Any:
            return take_rows(concatenate(column(name)), order)

        def listed(name: str) -> list[Any]:
            return list(map(list(chain.from_iterable(column(name))).__getitem__, order.tolist()))

        counts = np.concatenate(list(map(np.diff, column("starts"))))
        starts = np.append(0, counts[order].cumsum())
        moves = (counts.cumsum() - counts)[order] - starts[:-1]
        multipliers = take_rows(
            concatenate(column("multipliers")), np.arange(starts[-1]) + moves.repeat(counts[order])
        )
        fields = picked("classes"), picked("universum_costs"), multipliers, starts
        return cls(*fields, picked("certificates"), listed("solvers"), listed("margin_rows"))

    def __len__(self) -> int:
        return len(self.solvers)

    def __getitem__(self, place: int) -> Machine:
        own, proof = slice(*self.starts[place : place + 2]), self.certificates
        multipliers = Multipliers(*(part[own] for part in self.multipliers))
        certificate = Certificate(
            *(part[place] for part in proof[:3]), *(part.item(place) for part in proof[3:])
        )
        first = tuple(self.classes[place].tolist()), self.universum_costs.item(place)
        return Machine(
            *first, multipliers, certificate, self.solvers[place], self.margin_rows[place]
        )

    def __iter__(self) -> Iterator[Machine]:
        return map(self.__getitem__, range(len(self)))

    @property
    def thresholds(self) -> Floats:
        return self.certificates.thresholds

    def shifted(self, offsets: Floats) -> Self:
        """For scores that are greater by each machine's offset."""
        return replace(self, certificates=self.certificates.shifted(offsets[:, None]))

    def scaled(self, unit: float) -> Self:
        """For a problem whose margins and costs are `unit` times as large."""
        multipliers = self.multipliers._replace(alpha=self.multipliers.alpha * unit)
        return replace(self, multipliers=multipliers, certificates=self.certificates.scaled(unit))

    def coefficient_table(self, points: int) -> sparse.csr_array:
        """Each machine's w, as coefficients of the training points."""
        row, sign, _, alpha = self.multipliers
        firsts = np.arange(len(self) + 1) * points
        keys = row + firsts[:-1].repeat(np.diff(self.starts))
        order = keys.argsort(kind="stable")
        keys, new = keys[order], np.ones(len(keys), dtype=bool)
        new[1:] = keys[1:] != keys[:-1]
        values = np.bincount(new.cumsum() - 1, (sign * alpha)[order]) + 0.0
        keys, values = keys[new][values != 0], values[values != 0]
        counts = np.diff(keys.searchsorted(firsts))
        return layout.from_rows(values, keys - firsts[:-1].repeat(counts), counts, points)

    def support_rows(self, table: sparse.csr_array) -> Ints:
        """The training rows that are support vectors of any machine, given that table."""
        touching = [rows for rows in self.margin_rows if rows is not None]
        return np.flatnonzero(np.bincount(np.concatenate([table.indices, *touching])))
