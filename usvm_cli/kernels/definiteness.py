"""Whether the user's matrix is a kernel's, since the duality gap proves nothing of any other.

A full test would take far longer than the fit. These take two passes, and what they find is
certain: a fault beyond rounding in any row, in a large sample, or in the strongest directions.
"""

from collections.abc import Callable

import numpy as np

from usvm_cli.arrays import Floats, Ints, spans
from usvm_cli.errors import InputError
from usvm_cli.runtime import load, parallel_map

_PROBES, _SEARCH_PASSES = 8, 10
_LEAST_SAMPLE, _SAMPLE_STEP = 400, 16  # rows; and one more in so many
_PARTS_A_TASK = 32
_EXACT_ROWS = 1500  # up to here, the least eigenvalue comes within a second
_ROUNDING = 2e-5  # of a large entry: float32's after a cancellation, or five printed digits
_DECIMALS = range(2, 6)

_Product = Callable[[Floats], Floats]


@np.errstate(all="ignore")  # each result is tested, so an overflow needs no warning of its own
def check_kernel_matrix(values: Floats, serials: Ints) -> None:
    """Row i of `values` has its own entry at serials[i]."""
    count, is_square = len(values), np.array_equal(serials, np.arange(values.shape[1]))
    diagonal = values[np.arange(count), serials].astype(float)
    parts = spans(count, max(2**16 // count, 4))  # they stay in the CPU's cache

    def block(rows: slice) -> Floats:
        return np.asarray(values[rows] if is_square else values[rows, serials], float)

    def times(vectors: Floats) -> Floats:
        def run(some: slice) -> Floats:
            return np.vstack([block(rows) @ vectors for rows in parts[some]])

        return np.vstack(parallel_map(run, spans(len(parts), _PARTS_A_TASK)))

    random = np.random.default_rng(0)
    probes = random.choice([-1.0, 1.0], (count, _PROBES))
    images, mirrored, largest = _survey(block, parts, probes)
    if not np.isfinite(images).all():
        raise InputError("the kernel matrix holds NaN, infinity or a value too large to add up.")
    sample = np.sort(random.permutation(count)[: _LEAST_SAMPLE + count // _SAMPLE_STEP])
    square = values[np.ix_(sample, serials[sample])].astype(float)
    size = max(np.abs(diagonal).mean(), np.abs(square[0]).mean())
    error = max(_ROUNDING * size, _printing_error(square), 1e-300)
    allowed = 2 * np.sqrt(count) * error  # errors of that size, with random signs, reach half this
    if (skew := np.abs(images[:, 0] - mirrored)).max() > 2 * allowed:
        row = int(skew.argmax())
        _refuse_asymmetry(row, values[row, serials], values[:, serials[row]])

    leads = np.zeros((count, 1))  # a direction in which the matrix may be negative
    excess = largest - np.sqrt(np.maximum(diagonal, 0) * max(diagonal.max(), 0))
    if (np.maximum(excess, -diagonal)).max() > allowed:
        leads[np.maximum(excess, -diagonal).argmax()] = 1
    elif not _is_definite(square + 2 * np.sqrt(len(sample)) * error * np.eye(len(sample))):
        leads[sample, 0] = np.linalg.eigh(square)[1][:, 0]
    elif count == len(sample) or _least(times, probes, images, 1) >= -allowed:
        return
    if count <= _EXACT_ROWS:
        least = f"{np.linalg.eigvalsh(block(slice(None)))[0]:.3g}"
    else:
        probes = np.hstack([leads, probes]) if leads.any() else probes
        least = f"{_least(times, probes, times(probes), _SEARCH_PASSES):.3g} or lower"
    raise InputError(
        f"the kernel matrix is not positive semidefinite: its least eigenvalue is {least}, so a "
        "duality gap would prove nothing. Add that much to its diagonal, or set its negative "
        "eigenvalues to 0. If it was rounded, keep more digits; if it holds distances d, use "
        "exp(-gamma d^2)."
    )


def _survey(block: Callable[[slice], Floats], parts: list[slice], probes: Floats) -> list[Floats]:
    """In one pass: K @ probes, the first probe @ K, and each row's greatest entry."""

    def survey(run: slice) -> list[Floats]:
        images, mirrored, largest = [], np.zeros(len(probes)), []
        for rows in parts[run]:
            own = block(rows)
            largest.append(own.max(axis=1))
            images.append(own @ probes)
            mirrored += probes[rows, 0] @ own
        return [np.vstack(images), mirrored, np.concatenate(largest)]

    images, mirrored, largest = zip(
        *parallel_map(survey, spans(len(parts), _PARTS_A_TASK)), strict=True
    )
    return [np.vstack(images), np.sum(mirrored, axis=0), np.concatenate(largest)]


def _printing_error(sample: Floats) -> float:
    """Half the last digit, if the values were rounded to a few."""
    some = sample[:: len(sample) // 20 + 1].ravel()
    some = some[some != 0]

    def are_whole(steps: Floats) -> bool:
        return bool((np.abs(steps - steps.round()) <= 2e-7 * np.abs(steps)).all())

    for decimals in range(_DECIMALS.stop):
        if are_whole(some * 10.0**decimals):
            return 0.5 / 10**decimals * (decimals in _DECIMALS)  # fewer are as a rule exact
    four_digits = some / 10 ** np.floor(np.log10(np.abs(some)) - 3)
    is_short = are_whole(four_digits) or are_whole(np.frexp(some)[0] * 2**11)  # or float16
    return 5e-4 * float(np.sqrt(np.mean(some**2))) if is_short else 0.0


def _refuse_asymmetry(row: int, across: Floats, down: Floats) -> None:
    other = int(np.abs(across - down).argmax())
    raise InputError(
        f"the kernel matrix is not symmetric: row {row + 1} has {across[other]:.6g} for row "
        f"{other + 1}, which has {down[other]:.6g} for it. Check that the rows and the columns are "
        "in one order, or use the mean of the matrix and its transpose."
    )


def _is_definite(square: Floats) -> bool:
    return not load("scipy.linalg.lapack").dpotrf(square.T, overwrite_a=True, clean=False)[1]


def _least(times: _Product, probes: Floats, images: Floats, passes: int) -> float:
    """The least Ritz value over a Krylov space, which bounds the least eigenvalue from above."""
    basis, triangle = np.linalg.qr(probes)
    products = images = np.linalg.solve(triangle.T, images.T).T
    for _ in range(passes):
        new = np.linalg.qr(np.hstack([basis, images]))[0][:, basis.shape[1] :]
        basis, products = np.hstack([basis, new]), np.hstack([products, images := times(new)])
    return float(np.linalg.eigvalsh((basis.T @ products + products.T @ basis) / 2)[0])
