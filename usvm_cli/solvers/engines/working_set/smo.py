"""Solving one block: SMO, with Newton steps where it crawls."""

import numpy as np

from usvm_cli.compiled.smo import run_smo
from usvm_cli.compiled.tiles import add_rows
from usvm_cli.runtime import Monitor
from usvm_cli.solvers.engines.block import Block

MOST_ATTEMPTS = 12
_SPARE_STEPS = 500  # beyond the two a term that a well-conditioned block needs
_NEWTON_SPEED = 25  # BLAS does this many operations in the time that SMO updates one gradient
_MOST_UPDATES = 400_000_000  # of gradients in one call, so that the time limit is heard


def solve_block(block: Block, goal: float, monitor: Monitor, allowance: float) -> tuple[int, float]:
    """Returns how often it took Newton steps, and what is left of the `allowance` of work.

    The first is MOST_ATTEMPTS if it did not reach the goal.
    """
    size = len(block.beta)
    if _run_smo(block, goal, 2 * size + _SPARE_STEPS) <= goal:
        return 0, allowance
    for attempt in range(MOST_ATTEMPTS):
        steps = 2 * (size + _SPARE_STEPS) + len(block.free) ** 3 // (_NEWTON_SPEED * size)
        if (allowance := allowance - steps * size) < 0:
            return attempt, allowance
        if _run_smo(block, goal, min(steps, _MOST_UPDATES // size)) <= goal or monitor.expired:
            return attempt, allowance
        block.take_newton_steps()
        allowance -= 2 * steps * size
    return MOST_ATTEMPTS, allowance


def _run_smo(block: Block, goal: float, steps: int) -> float:
    gram, before = block.gram, block.beta.copy()
    edges = np.searchsorted(block.threshold, np.arange(len(block.slack) + 2))
    rough_gradient = (block.gradient - block.gradient.mean()).astype(gram.dtype)
    state = (gram, rough_gradient, block.beta, block.lower, block.upper, edges, block.slack)
    scratch = np.empty((2, len(before)), np.float32), np.zeros((2, len(edges)), gram.dtype)
    violation = run_smo(*state, goal, steps, gram.diagonal().copy(), *scratch)
    moved = np.flatnonzero(block.beta != before)
    add_rows(gram, moved, (before - block.beta)[moved], 0, block.gradient)
    return violation
