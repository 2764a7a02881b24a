"""Reading a model file's machines, and their weights or support vectors."""

from itertools import chain
from typing import Any

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import points as layout
from usvm_cli.files import model_format
from usvm_cli.files.model_checks import refuse, require, require_agreement, sized_array
from usvm_cli.files.model_format import ModelFile
from usvm_cli.formulations import ClassIndices, Formulation
from usvm_cli.kernels import kernel_of
from usvm_cli.model import Machine, Multipliers
from usvm_cli.problem import Certificate
from usvm_cli.targets import Target


def read_machines(
    document: ModelFile, formulation: Formulation, target: Target, row_count: int
) -> list[Machine]:
    """Return the machines, after checking that they are the ones that the formulation trains.

    `row_count` counts all the training rows, including any generated universum.
    """
    expected = formulation.machines
    require(
        len(document.machines) == len(expected), "machines", f"should have {len(expected)} entries"
    )
    machines = []
    for index, (stored, classes) in enumerate(zip(document.machines, expected, strict=True)):
        field = f"machines[{index}]"
        labels = target.predictable[list(classes)].tolist()
        require_agreement(stored.classes == labels, f"{field}.classes", "classes")
        machines.append(_read_machine(stored, field, classes, formulation, row_count))
    return machines


def _read_machine(
    stored: model_format.Machine,
    field: str,
    classes: ClassIndices,
    formulation: Formulation,
    row_count: int,
) -> Machine:
    """Return one machine. `field` is its path in the file, for errors."""
    settings = formulation.settings
    cost = stored.universum_cost
    require_agreement(
        settings.universum_cost in ("auto", cost), f"{field}.universum_cost", "settings"
    )
    has_margin_rows = stored.margin_rows is not None
    require_agreement(has_margin_rows == settings.hard_margin, f"{field}.margin_rows", "settings")

    thresholds, threshold_indices = _read_thresholds(
        stored, field, formulation.threshold_count(cost)
    )
    certificate = _read_certificate(stored.certificate, f"{field}.certificate", thresholds)
    multipliers = _read_multipliers(stored.multipliers, f"{field}.multipliers", threshold_indices)
    margin_rows = None
    if stored.margin_rows is not None:
        margin_rows = np.array(stored.margin_rows, np.int64) - 1
    last_row = max(multipliers.row.max(initial=0) + 1, max(stored.margin_rows or [0]))
    require(last_row <= row_count, f"{field}.multipliers.rows", "go past the last training row")
    return Machine(classes, cost, multipliers, certificate, stored.certificate.solver, margin_rows)


def _read_thresholds(stored: model_format.Machine, field: str, count: int) -> tuple[Floats, Ints]:
    """Return a machine's `count` thresholds, and the index of each multiplier's threshold.

    A single threshold is stored as the bias b, which is its negative.
    """
    size = len(stored.multipliers.rows)
    if count == 1:
        if stored.b is None:
            refuse(f"{field}.b", "is missing")
        if stored.thresholds is not None:
            refuse(f"{field}.thresholds", "contradicts `b`")
        # A stored -0.0 is read as 0.0, so that a bias of zero has one representation.
        bias = stored.b or 0.0
        return np.array([-bias]), np.zeros(size, np.int32)
    thresholds = sized_array(stored.thresholds, count, f"{field}.thresholds")
    indices = sized_array(
        stored.multipliers.thresholds, size, f"{field}.multipliers.thresholds", np.int32
    )
    return thresholds, indices


def _read_certificate(
    stored: model_format.Certificate, field: str, thresholds: Floats
) -> Certificate:
    sized_array(stored.threshold_intervals, len(thresholds), f"{field}.threshold_intervals", object)
    lowest, highest = np.array(stored.threshold_intervals).T
    return Certificate(
        thresholds=thresholds,
        lowest=lowest,
        highest=highest,
        squared_norm=stored.squared_norm,
        primal=stored.primal,
        dual=stored.dual,
        kkt_violation=stored.kkt_violation,
    )


def _read_multipliers(
    stored: model_format.Multipliers, field: str, threshold_indices: Ints
) -> Multipliers:
    size = len(stored.rows)
    return Multipliers(
        row=np.fromiter(stored.rows, np.int64, size) - 1,
        sign=sized_array(stored.signs, size, f"{field}.signs", np.int8),
        threshold=threshold_indices,
        alpha=sized_array(stored.alpha, size, f"{field}.alpha"),
    )


def read_weights(document: ModelFile, features: Ints) -> tuple[layout.Points, Any]:
    """Return the support vectors, and a sparse matrix with each machine's coefficients as a row.

    If the file has no support vectors, return a matrix with each machine's w as a row, and None.
    """
    machines, stored_vectors = document.machines, document.support_vectors
    kernel = kernel_of(document.settings)
    if stored_vectors is None:
        require(kernel.is_linear, "support_vectors", "is missing")
        if machines[0].w_indices is not None:
            return _read_sparse_weights(machines, len(features)), None
        weights = [
            sized_array(machine.w, len(features), f"machines[{index}].w")
            for index, machine in enumerate(machines)
        ]
        return np.array(weights), None
    for index, machine in enumerate(machines):
        require(machine.support is not None, f"machines[{index}].support", "is missing")
        require(machine.coefficients is not None, f"machines[{index}].coefficients", "is missing")
    vectors = _read_support_vectors(stored_vectors, features, kernel.is_precomputed)
    return vectors, _read_coefficients(machines, len(stored_vectors))


def _read_sparse_weights(machines: list[model_format.Machine], width: int) -> layout.Points:
    """Return each machine's w as a row of a sparse matrix."""
    are_given = all(each.w is not None and each.w_indices is not None for each in machines)
    require_agreement(are_given and len(machines) > 1, "machines[].w_indices", "machines")
    values, indices, counts = _join_sparse_rows(machines, "machines", "w_indices", "w")
    require_agreement(indices.max(initial=0) < width, "machines[].w_indices", "features")
    return layout.from_rows(values, indices, counts, width)


def _read_support_vectors(
    stored: list[model_format.Vector], features: Ints, is_precomputed: bool
) -> layout.Points:
    """Return the support vectors as a sparse matrix with a column for each of the features."""
    values, indices, counts = _join_sparse_rows(stored, "support_vectors", "indices", "values")
    require_agreement(np.isin(indices, features).all(), "support_vectors", "features")
    vectors = layout.from_rows(values, np.searchsorted(features, indices), counts, len(features))
    require(vectors.has_canonical_format, "support_vectors", "have indices out of order")
    if is_precomputed:
        # Each vector only selects a training row, and the features number those rows from 1.
        are_selectors = (counts == 1).all() and (values == 1).all()
        require(are_selectors, "support_vectors", "are not single 1s")
        require_agreement(features[-1:].tolist() == [len(features)], "features", "settings.kernel")
    return vectors


def _read_coefficients(machines: list[model_format.Machine], vector_count: int) -> layout.Points:
    """Return the machines' coefficients, after checking that they use just the stored vectors."""
    values, indices, counts = _join_sparse_rows(machines, "machines", "support", "coefficients")
    # Every index that is out of range is counted in one extra bin at the end.
    is_used = np.bincount(np.minimum(indices, vector_count), minlength=vector_count + 1) > 0
    require_agreement(
        is_used[:-1].all() and not is_used[-1], "support_vectors", "machines[].support"
    )
    return layout.from_rows(values, indices, counts, vector_count)


def _join_sparse_rows(
    items: list[Any], field: str, indices_name: str, values_name: str
) -> tuple[Floats, Ints, Ints]:
    """Return all the items' values, all their indices, and how many entries each item has.

    Each item is a sparse row, held as two lists in the attributes with the given names.
    """
    index_lists = [getattr(item, indices_name) for item in items]
    value_lists = [getattr(item, values_name) for item in items]
    counts = np.fromiter(map(len, index_lists), np.int64)
    is_uneven = counts != np.fromiter(map(len, value_lists), np.int64)
    if is_uneven.any():
        refuse(
            f"{field}[{is_uneven.argmax()}].{values_name}",
            f"is not as long as its `{indices_name}`",
        )
    values = np.fromiter(chain.from_iterable(value_lists), float, counts.sum())
    indices = np.fromiter(chain.from_iterable(index_lists), np.int64, counts.sum())
    return values, indices, counts
