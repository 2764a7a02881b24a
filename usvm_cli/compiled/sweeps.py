"""Sweeps of dual coordinate descent over sparse rows."""

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.compiled.jit import jit
from usvm_cli.compiled.primitives import prefetch

# A term is one row of a table, so that visiting it in random order costs one cache miss.
BETA, LOWER, UPPER, TARGET, STEP, START, STOP, THRESHOLD = range(8)
# What is carried from call to call.
ACTIVE, BAR, GAP, WORK, SEED = range(5)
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
    """Sweep the first state[ACTIVE] terms of `order` until their gap or the work is at its limit.

    `imbalance` is how far each threshold's sum of beta is from feasible; an augmented Lagrangian
    of weight `rho` drives it to 0, and its multipliers are `theta`. A term that is pressed
    against its bound by more than state[BAR] leaves the active ones.
    """
    active, bar, seed = np.int64(state[ACTIVE]), state[BAR], np.uint64(state[SEED])
    while True:
        for place in range(active - 1, 0, -1):
            seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = (seed >> np.uint64(32)) * np.uint64(place + 1) >> np.uint64(32)
            order[place], order[other] = order[other], order[place]
        gap = worst = 0.0
        kept = work = np.int64(0)
        for place in range(active):
            if place + 12 < active:
                prefetch(terms, 8 * np.int64(order[place + 12]))
                ahead = np.int64(terms[order[place + 5], START])
                end = np.int64(terms[order[place + 5], STOP])
                end = end if end < ahead + 64 else ahead + 64  # the CPU follows a longer row itself
                for line in range(ahead, end + 7, 8):
                    prefetch(values, line)
                    prefetch(features, line)
            t = order[place]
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
            work += np.int64(stop - start) + 10
            gradient, beta = terms[t, TARGET] + theta[g] - score, terms[t, BETA]
            room = (terms[t, UPPER] if gradient > 0 else terms[t, LOWER]) - beta
            if room == 0 and abs(gradient) > bar:
                continue
            order[place], order[kept] = order[kept], t
            kept += 1
            if room != 0:
                gap += room * gradient
                worst = abs(gradient) if abs(gradient) > worst else worst
                moved = beta + gradient * terms[t, STEP]
                moved = terms[t, UPPER] if moved > terms[t, UPPER] else moved
                moved = terms[t, LOWER] if moved < terms[t, LOWER] else moved
                change, terms[t, BETA] = moved - beta, moved
                for at in range(start, stop):
                    w[features[at]] += change * values[at]
                theta[g] -= rho * change
                imbalance[g] += change
        for k in range(len(slack)):
            change = (theta[k] - theta[k + 1]) / (2 * rho)
            change = change if change > -slack[k] else -slack[k]
            slack[k] += change
            theta[k] -= rho * change
            theta[k + 1] += rho * change
            imbalance[k] += change
            imbalance[k + 1] -= change
        for k in range(len(theta)):
            theta[k] -= rho * imbalance[k]
        active, bar = kept, worst / 10
        state[WORK] += work + 10
        if gap <= gap_goal or state[WORK] >= work_limit:
            state[ACTIVE], state[BAR], state[GAP] = active, bar, gap
            state[SEED] = seed >> np.uint64(11)
            return
