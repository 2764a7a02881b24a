"""Solves one block of the dual by SMO, with Newton steps where SMO converges slowly."""

import numpy as np

from usvm_cli.compiled.smo import run_smo
from usvm_cli.compiled.tiles import add_rows
from usvm_cli.runtime import Monitor
from usvm_cli.solvers.engines.block import Block

# A block is given up after this many attempts, each of them a run of SMO and then Newton steps.
MAX_ATTEMPTS = 12

# SMO gets this many steps beyond the two for each term that a well-conditioned block needs.
_SPARE_STEPS = 500

# BLAS does this many operations in the time that SMO takes to update one term's gradient.
_NEWTON_SPEED = 25

# The most gradient updates in one attempt's run of SMO, so that the deadline is checked often.
_MAX_UPDATES = 400_000_000


def solve_block(
    block: Block, goal: float, monitor: Monitor, work_budget: float
) -> tuple[int, float]:
    """Solve `block` in place until its KKT violation is within `goal`.

    Return how many times Newton steps were taken, and what is left of `work_budget`, which is
    in gradient updates. The count is MAX_ATTEMPTS if every attempt fell short of the goal.
    The work also stops early at the deadline, or when the budget left is negative.
    """
    size = len(block.beta)
    if _run_smo(block, goal, 2 * size + _SPARE_STEPS) <= goal:
        return 0, work_budget
    for attempt in range(MAX_ATTEMPTS):
        # Give SMO about as much time as a factorisation of the free terms would take.
        factorisation_steps = len(block.free) ** 3 // (_NEWTON_SPEED * size)
        steps = 2 * (size + _SPARE_STEPS) + factorisation_steps
        work_budget = work_budget - steps * size
        if work_budget < 0:
            return attempt, work_budget
        violation = _run_smo(block, goal, min(steps, _MAX_UPDATES // size))
        if violation <= goal or monitor.expired:
            return attempt, work_budget
        block.take_newton_steps()
        work_budget -= 2 * steps * size
    return MAX_ATTEMPTS, work_budget


def _run_smo(block: Block, goal: float, steps: int) -> float:
    """Take up to `steps` steps of SMO on `block`, and return the KKT violation that is left."""
    gram = block.gram
    beta_before = block.beta.copy()
    edges = np.searchsorted(block.threshold, np.arange(len(block.slack) + 2))
    # SMO works on a copy of the gradient in the precision of `gram`. Only differences between
    # gradients matter to it, so removing the mean saves digits.
    approximate_gradient = (block.gradient - block.gradient.mean()).astype(gram.dtype)
    masks = np.empty((2, len(block.beta)), np.float32)
    extremes = np.zeros((2, len(edges)), gram.dtype)
    violation = run_smo(
        gram,
        approximate_gradient,
        block.beta,
        block.lower,
        block.upper,
        edges,
        block.slack,
        goal,
        steps,
        gram.diagonal().copy(),
        masks,
        extremes,
    )
    # Update the block's float64 gradient from the net change in beta.
    moved = np.flatnonzero(block.beta != beta_before)
    add_rows(gram, moved, (beta_before - block.beta)[moved], 0, block.gradient)
    return violation
