"""Sweeps of dual coordinate descent over sparse rows, for the linear kernel.

The notation is that of `HingeProblem`. A term is one hinge loss in the objective, beta is its
multiplier times its sign, and a threshold theta is minus the usual bias b.
"""

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.compiled.jit import jit
from usvm_cli.compiled.primitives import prefetch

# These are the columns of the table `terms`. A term is one row of eight float64 values, so that
# visiting it in random order costs one cache miss.
BETA = 0  # The signed multiplier.
LOWER = 1  # The lower bound of beta.
UPPER = 2  # The upper bound of beta.
TARGET = 3  # The dual's linear coefficient of beta.
STEP = 4  # The change in beta for each unit of gradient.
START = 5  # The index of the term's first entry in `features` and `values`.
STOP = 6  # The index after its last entry.
THRESHOLD = 7  # The index of its threshold.
_COLUMN_COUNT = 8

# These are the entries of the vector `state`, which is carried from call to call.
ACTIVE = 0  # The number of active terms, which come first in `order`.
SHRINK_LIMIT = 1  # The size of gradient above which a term at its bound becomes inactive.
GAP = 2  # The duality gap that the last sweep summed over the active terms.
WORK = 3  # The work done so far, in nonzeros visited.
SEED = 4  # The state of the random number generator.

# The multiplier and the increment of Knuth's 64-bit linear congruential generator.
_LCG_MULTIPLIER = 6364136223846793005
_LCG_INCREMENT = 1442695040888963407

# A term's row of the table is prefetched this many terms before it is visited.
_TERM_LOOKAHEAD = 12

# Its nonzeros are prefetched this many terms before, once the row that locates them has arrived.
_NONZERO_LOOKAHEAD = 5

# At most this many nonzeros of a term are prefetched. The CPU follows a longer row by itself.
_MAX_PREFETCHED = 64

# The fixed work of visiting a term or making a sweep, in nonzeros.
_OVERHEAD = 10

# The next sweep's shrink limit is this sweep's largest violation divided by this.
_SHRINK_DIVISOR = 10

# Adding a plain 1 to an unsigned index would change its type.
_ONE = np.uint64(1)


@jit
def sweep(
    features: Ints,
    values: Floats,
    terms: Floats,
    order: Ints,
    w: Floats,
    theta: Floats,
    imbalance: Floats,
    slack: Floats,
    rho: float,
    state: Floats,
    gap_goal: float,
    work_limit: float,
) -> None:
    """Sweep the active terms in random order, updating one multiplier at a time.

    `features` and `values` are the column indices and the data of the points' CSR matrix.

    The active terms are the first state[ACTIVE] of `order`. The sweeps go on until their duality
    gap is within `gap_goal` or state[WORK] reaches `work_limit`; there is always at least one. A
    term becomes inactive when a gradient above state[SHRINK_LIMIT] presses it against its bound.

    `imbalance` is how far each threshold's sum of beta is from feasible. An augmented Lagrangian
    of weight `rho` drives it to 0, and its multipliers are the thresholds `theta`. slack[k] is the
    multiplier of theta[k] <= theta[k + 1]. Every array but `features` and `values` changes in
    place.
    """
    active, shrink_limit, seed = (
        np.int64(state[ACTIVE]),
        state[SHRINK_LIMIT],
        np.uint64(state[SEED]),
    )
    while True:
        # Shuffle the active terms (Fisher-Yates).
        for position in range(active - 1, 0, -1):
            seed = seed * np.uint64(_LCG_MULTIPLIER) + np.uint64(_LCG_INCREMENT)
            other = (seed >> np.uint64(32)) * np.uint64(position + 1) >> np.uint64(32)
            order[position], order[other] = order[other], order[position]
        gap = max_violation = 0.0
        kept = work = np.int64(0)
        for position in range(active):
            if position + _TERM_LOOKAHEAD < active:
                prefetch(terms, _COLUMN_COUNT * np.int64(order[position + _TERM_LOOKAHEAD]))
                ahead = np.int64(terms[order[position + _NONZERO_LOOKAHEAD], START])
                end = np.int64(terms[order[position + _NONZERO_LOOKAHEAD], STOP])
                end = end if end < ahead + _MAX_PREFETCHED else ahead + _MAX_PREFETCHED
                # A cache line holds eight float64 values.
                for cache_line in range(ahead, end + 7, 8):
                    prefetch(values, cache_line)
                    prefetch(features, cache_line)
            t = order[position]
            start, stop = np.uint64(terms[t, START]), np.uint64(terms[t, STOP])
            g = np.uint64(terms[t, THRESHOLD])
            # Two sums halve the wait for each addition; vector gathers are slower than that.
            even = odd = 0.0
            entry = start
            while entry + _ONE < stop:
                even += w[features[entry]] * values[entry]
                odd += w[features[entry + _ONE]] * values[entry + _ONE]
                entry += _ONE + _ONE
            if entry < stop:
                even += w[features[entry]] * values[entry]
            score = even + odd
            work += np.int64(stop - start) + _OVERHEAD
            gradient, beta = terms[t, TARGET] + theta[g] - score, terms[t, BETA]
            room = (terms[t, UPPER] if gradient > 0 else terms[t, LOWER]) - beta
            if room == 0 and abs(gradient) > shrink_limit:
                continue
            # The term stays active, so it joins those at the front.
            order[position], order[kept] = order[kept], t
            kept += 1
            if room != 0:
                gap += room * gradient
                max_violation = abs(gradient) if abs(gradient) > max_violation else max_violation
                new_beta = beta + gradient * terms[t, STEP]
                new_beta = terms[t, UPPER] if new_beta > terms[t, UPPER] else new_beta
                new_beta = terms[t, LOWER] if new_beta < terms[t, LOWER] else new_beta
                change, terms[t, BETA] = new_beta - beta, new_beta
                for nonzero in range(start, stop):
                    w[features[nonzero]] += change * values[nonzero]
                theta[g] -= rho * change
                imbalance[g] += change
        # Take one coordinate step on each multiplier of the thresholds' order.
        for k in range(len(slack)):
            change = (theta[k] - theta[k + 1]) / (2 * rho)
            change = change if change > -slack[k] else -slack[k]
            slack[k] += change
            theta[k] -= rho * change
            theta[k + 1] += rho * change
            imbalance[k] += change
            imbalance[k + 1] -= change
        # Update the augmented Lagrangian's multipliers.
        for k in range(len(theta)):
            theta[k] -= rho * imbalance[k]
        active, shrink_limit = kept, max_violation / _SHRINK_DIVISOR
        state[WORK] += work + _OVERHEAD
        if gap <= gap_goal or state[WORK] >= work_limit:
            state[ACTIVE], state[SHRINK_LIMIT], state[GAP] = active, shrink_limit, gap
            # Keep the top 53 bits, which a float64 holds exactly.
            state[SEED] = seed >> np.uint64(11)
            return
