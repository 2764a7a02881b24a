"""Calls into qpsolvers. A long call runs in a child process, which can be stopped."""

import os
import pickle
import re
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from scipy import sparse

from usvm_cli.arrays import Floats
from usvm_cli.runtime import Monitor, guarded, load

# The variables and the inequalities' multipliers, or else why there are none.
Answer = tuple[Floats, Floats | None] | str
_children: set[subprocess.Popen[bytes]] = set()
# OSQP swaps the process's Ctrl-C handler, and two calls at once would never swap it back.
_one_at_a_time = guarded(threading.RLock())
# Each back end has its own words for accuracy; those not listed keep their defaults.
_OPTIONS: dict[str, dict[str, Any]] = {
    "osqp": {
        "eps_abs": 1e-6,
        "eps_rel": 1e-6,
        "polishing": False,  # it prints, and our own active-set steps do the same work
        "adaptive_rho_interval": 50,  # fixed, so that results do not follow the clock
        "raise_error": False,
    },
    "clarabel": dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-10),
    "piqp": dict.fromkeys(
        ("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel"), 1e-10
    ),
    "proxqp": {"eps_abs": 1e-8},
    "scs": {"eps_abs": 1e-6, "eps_rel": 1e-6},
}


def installed() -> list[str]:
    return list(load("qpsolvers").available_solvers)


def call(name: str, matrices: dict[str, Any], long: bool, monitor: Monitor) -> Answer:
    """Solve the QP of qpsolvers' `matrices`. Only a certificate can say if the answer is good."""
    if not long:
        load("qpsolvers")
        with _one_at_a_time:
            return _solve(name, matrices)
    # A back end cannot be interrupted from within its own process.
    command = [sys.executable, "-P", "-m", __name__]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        _children.add(child)
        try:
            assert child.stdin
            with suppress(BrokenPipeError), child.stdin as stream:
                pickle.dump((name, matrices), stream)
            child.stdin = None
            while not monitor.expired:
                with suppress(subprocess.TimeoutExpired):
                    reply, _ = child.communicate(timeout=0.1)
                    return pickle.loads(reply) if child.returncode == 0 else "it crashed"
            return "the time limit passed"
        finally:
            child.kill()
            _children.discard(child)


def stop_children() -> None:
    """For a process that is about to end without unwinding."""
    for child in list(_children):
        child.kill()


def _solve(name: str, matrices: dict[str, Any]) -> Answer:
    qpsolvers = load("qpsolvers")
    convert = sparse.csc_matrix if name in qpsolvers.sparse_solvers else _dense
    given = {key: convert(value) if key in "PGA" else value for key, value in matrices.items()}
    try:
        with _without_its_warnings():
            problem = qpsolvers.Problem(**given)
            found = qpsolvers.solve_problem(problem, name, **_OPTIONS.get(name, {}))
    except MemoryError:
        raise
    except Exception as error:  # each back end has its own for a problem that it cannot factorise
        return str(error).rstrip(".") or type(error).__name__
    if name == "osqp" and found.extras["info"].status_val == 10:  # it swallowed a Ctrl-C
        raise KeyboardInterrupt
    return "it found no solution" if found.x is None else (found.x, found.z)


@contextmanager
def _without_its_warnings() -> Iterator[None]:
    """`catch_warnings` would silence other threads too, and undo the filters that they add."""
    filters: Any = warnings.filters
    own = ("ignore", None, Warning, re.compile("qpsolvers"), 0)
    filters.insert(0, own)
    try:
        yield
    finally:
        with suppress(ValueError):  # another thread has reset the filters
            filters.remove(own)


def _dense(matrix: Any) -> Floats:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # whatever a back end prints must stay out of the reply
        pickle.dump(_solve(*pickle.load(sys.stdin.buffer)), replies)
