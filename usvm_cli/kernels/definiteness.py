"""Whether the user's matrix is a kernel's, since the duality gap proves nothing of any other.

A full test would take far longer than the fit. These take two passes, and what they find is
certain: a fault beyond rounding in any row, in a large sample, or in the strongest directions.
"""

from collections.abc import Callable

import numpy as np

from usvm_cli.arrays import Floats, Ints, spans
from usvm_cli.errors import InputError
from usvm_cli.runtime import load, parallel_map

# The number of random vectors of signs that the matrix is multiplied by.
_PROBES = 8

# The passes that estimate the least eigenvalue of a large matrix, once it has failed a test.
_SEARCH_PASSES = 10

# The sample that is factored has at least this many rows.
_MIN_SAMPLE_ROWS = 400

# The sample has one more row for every so many in the matrix.
_SAMPLE_STEP = 16

# The entries that are read at a time, so that they stay in the CPU's cache.
_STRIPE_ENTRIES = 2**16

# The number of such stripes that a thread takes at a time.
_STRIPES_PER_TASK = 32

# Up to this many rows, the exact least eigenvalue comes within a second.
_EXACT_ROWS = 1500

# The error allowed in an entry, as a fraction of a large one. It covers float32's error after a
# cancellation, or five printed digits.
_ROUNDING = 2e-5

# Values with fewer decimals than this are as a rule exact, and not rounded.
_MIN_ROUNDED_DECIMALS = 2

# The most decimals at which rounding is looked for.
_MAX_ROUNDED_DECIMALS = 5


class _Square:
    """The square matrix values[:, serials], read in stripes of rows without a whole copy."""

    def __init__(self, values: Floats, serials: Ints) -> None:
        self._values = values
        self._serials = serials
        self._is_square = np.array_equal(serials, np.arange(values.shape[1]))
        self._stripes = spans(len(values), max(_STRIPE_ENTRIES // len(values), 4))
        self._tasks = spans(len(self._stripes), _STRIPES_PER_TASK)

    def rows(self, span: slice) -> Floats:
        """Return these rows in float64."""
        values = self._values[span] if self._is_square else self._values[span, self._serials]
        return np.asarray(values, float)

    def times(self, vectors: Floats) -> Floats:
        """Return K @ vectors."""

        def multiply(task: slice) -> Floats:
            return np.vstack([self.rows(stripe) @ vectors for stripe in self._stripes[task]])

        return np.vstack(parallel_map(multiply, self._tasks))

    def survey(self, probes: Floats) -> tuple[Floats, Floats, Floats]:
        """Return K @ probes, the first probe @ K, and each row's greatest entry, from one pass."""

        def survey_stripes(task: slice) -> tuple[Floats, Floats, Floats]:
            images, maxima = [], []
            left_image = np.zeros(len(probes))
            for stripe in self._stripes[task]:
                values = self.rows(stripe)
                maxima.append(values.max(axis=1))
                images.append(values @ probes)
                left_image += probes[stripe, 0] @ values
            return np.vstack(images), left_image, np.concatenate(maxima)

        images, left_images, maxima = zip(*parallel_map(survey_stripes, self._tasks), strict=True)
        return np.vstack(images), np.sum(left_images, axis=0), np.concatenate(maxima)


@np.errstate(all="ignore")  # Each result is tested, so an overflow needs no warning of its own.
def check_kernel_matrix(values: Floats, serials: Ints) -> None:
    """Raise an InputError if values[:, serials] is not finite, symmetric and semidefinite."""
    count = len(values)
    matrix = _Square(values, serials)
    diagonal = values[np.arange(count), serials].astype(float)
    random = np.random.default_rng(0)
    probes = random.choice([-1.0, 1.0], (count, _PROBES))
    images, left_image, row_maxima = matrix.survey(probes)
    if not np.isfinite(images).all():
        raise InputError("the kernel matrix holds NaN, infinity or a value too large to add up.")

    sample = np.sort(random.permutation(count)[: _MIN_SAMPLE_ROWS + count // _SAMPLE_STEP])
    sample_block = values[np.ix_(sample, serials[sample])].astype(float)
    large_entry = max(np.abs(diagonal).mean(), np.abs(sample_block[0]).mean())
    entry_error = max(_ROUNDING * large_entry, _printing_error(sample_block), 1e-300)
    # Errors of that size, with random signs, reach half of this.
    allowed = 2 * np.sqrt(count) * entry_error
    asymmetry = np.abs(images[:, 0] - left_image)
    if asymmetry.max() > 2 * allowed:
        row = int(asymmetry.argmax())
        raise _asymmetry_error(row, values[row, serials], values[:, serials[row]])

    # No diagonal entry may be negative, and no entry may exceed sqrt(K[i, i] * K[j, j]).
    excess = row_maxima - np.sqrt(np.maximum(diagonal, 0) * max(diagonal.max(), 0))
    row_faults = np.maximum(excess, -diagonal)
    suspect = np.zeros((count, 1))  # a direction in which the matrix may be negative
    sample_allowed = 2 * np.sqrt(len(sample)) * entry_error
    if row_faults.max() > allowed:
        suspect[row_faults.argmax()] = 1
    elif not _is_definite(sample_block + sample_allowed * np.eye(len(sample))):
        suspect[sample, 0] = np.linalg.eigh(sample_block)[1][:, 0]
    elif count == len(sample) or _least_ritz_value(matrix.times, probes, images, 1) >= -allowed:
        return
    raise _indefinite_error(matrix, probes, suspect)


def _indefinite_error(matrix: _Square, probes: Floats, suspect: Floats) -> InputError:
    """Return the error for a matrix that has a negative eigenvalue, with an estimate of it."""
    if len(probes) <= _EXACT_ROWS:
        least = f"{np.linalg.eigvalsh(matrix.rows(slice(None)))[0]:.3g}"
    else:
        if suspect.any():
            probes = np.hstack([suspect, probes])
        bound = _least_ritz_value(matrix.times, probes, matrix.times(probes), _SEARCH_PASSES)
        least = f"{bound:.3g} or lower"
    return InputError(
        f"the kernel matrix is not positive semidefinite: its least eigenvalue is {least}, so a "
        "duality gap would prove nothing. Add that much to its diagonal, or set its negative "
        "eigenvalues to 0. If it was rounded, keep more digits; if it holds distances d, use "
        "exp(-gamma d^2)."
    )


def _asymmetry_error(row: int, across: Floats, down: Floats) -> InputError:
    """Return the error for a row whose values differ from those in its column."""
    other = int(np.abs(across - down).argmax())
    return InputError(
        f"the kernel matrix is not symmetric: row {row + 1} has {across[other]:.6g} for row "
        f"{other + 1}, which has {down[other]:.6g} for it. Check that the rows and the columns are "
        "in one order, or use the mean of the matrix and its transpose."
    )


def _printing_error(sample: Floats) -> float:
    """Return half of the last digit if the values were rounded to a few digits, and else 0."""
    values = sample[:: len(sample) // 20 + 1].ravel()
    values = values[values != 0]

    def are_whole(numbers: Floats) -> bool:
        return bool((np.abs(numbers - numbers.round()) <= 2e-7 * np.abs(numbers)).all())

    for decimals in range(_MAX_ROUNDED_DECIMALS + 1):
        if are_whole(values * 10.0**decimals):
            return 0.5 / 10**decimals if decimals >= _MIN_ROUNDED_DECIMALS else 0.0
    have_four_digits = are_whole(values / 10 ** np.floor(np.log10(np.abs(values)) - 3))
    are_float16 = are_whole(np.frexp(values)[0] * 2**11)
    return 5e-4 * float(np.sqrt(np.mean(values**2))) if have_four_digits or are_float16 else 0.0


def _is_definite(square: Floats) -> bool:
    """Say whether a Cholesky factorisation succeeds. It overwrites `square`."""
    _, failed = load("scipy.linalg.lapack").dpotrf(square.T, overwrite_a=True, clean=False)
    return not failed


def _least_ritz_value(
    times: Callable[[Floats], Floats], probes: Floats, images: Floats, passes: int
) -> float:
    """Bound the least eigenvalue from above, over the Krylov space that the probes start.

    `images` is times(probes), and each pass multiplies by the matrix once more.
    """
    basis, triangle = np.linalg.qr(probes)
    images = np.linalg.solve(triangle.T, images.T).T
    basis_images = images
    for _ in range(passes):
        new_vectors = np.linalg.qr(np.hstack([basis, images]))[0][:, basis.shape[1] :]
        images = times(new_vectors)
        basis = np.hstack([basis, new_vectors])
        basis_images = np.hstack([basis_images, images])
    return float(np.linalg.eigvalsh((basis.T @ basis_images + basis_images.T @ basis) / 2)[0])
