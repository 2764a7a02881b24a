"""Calls the QP back ends of qpsolvers.

A back end cannot be interrupted from within its own process, so a long call runs in a child
process, which can be killed. Run as a program, this module is that child: it reads a pickled
problem from standard input and writes the pickled result to standard output.
"""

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
from usvm_cli.runtime import Monitor, fork_safe, load

# The variables and the inequalities' multipliers, or else the reason why there are none.
QpResult = tuple[Floats, Floats | None] | str

# The seconds between checks of the deadline while a child process works.
_POLL_SECONDS = 0.1

# The status with which OSQP reports that it caught a Ctrl-C.
_OSQP_INTERRUPTED = 10

# The arguments of a qpsolvers problem that are matrices. The others are vectors.
_MATRIX_KEYS = ("P", "G", "A")

# The child processes that are running.
_children: set[subprocess.Popen[bytes]] = set()

# OSQP swaps the process's Ctrl-C handler, and two calls at once would never swap it back.
_one_at_a_time = fork_safe(threading.RLock())

# Each back end has its own options for accuracy. Those not listed here keep their defaults.
_OPTIONS: dict[str, dict[str, Any]] = {
    "osqp": {
        "eps_abs": 1e-6,
        "eps_rel": 1e-6,
        # Polishing prints, and usvm's active-set steps do the same work.
        "polishing": False,
        # A fixed interval keeps the results from depending on timing.
        "adaptive_rho_interval": 50,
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
    """Return the names of the back ends that qpsolvers can use."""
    return list(load("qpsolvers").available_solvers)


def call(name: str, matrices: dict[str, Any], long: bool, monitor: Monitor) -> QpResult:
    """Solve a QP with the back end `name`, and return its solution or why there is none.

    `matrices` holds the arguments of `qpsolvers.Problem`. A `long` call runs in a child process,
    and is stopped at the monitor's deadline. Only a certificate can say if a solution is good.
    """
    if not long:
        load("qpsolvers")
        with _one_at_a_time:
            return _solve(name, matrices)
    return _solve_in_child(name, matrices, monitor)


def _solve_in_child(name: str, matrices: dict[str, Any], monitor: Monitor) -> QpResult:
    """Run `_solve` in a child process, which is killed if the deadline passes."""
    command = [sys.executable, "-P", "-m", __name__]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        _children.add(child)
        try:
            assert child.stdin
            with suppress(BrokenPipeError), child.stdin as stream:
                pickle.dump((name, matrices), stream)
            # Without this, `communicate` would try to flush the closed stream.
            child.stdin = None
            while not monitor.expired:
                with suppress(subprocess.TimeoutExpired):
                    reply, _ = child.communicate(timeout=_POLL_SECONDS)
                    return pickle.loads(reply) if child.returncode == 0 else "it crashed"
            return "the time limit passed"
        finally:
            child.kill()
            _children.discard(child)


def stop_children() -> None:
    """Kill every child process. Call this before the process ends without unwinding."""
    for child in list(_children):
        child.kill()


def _solve(name: str, matrices: dict[str, Any]) -> QpResult:
    """Solve the QP in this process, and return its solution or why there is none."""
    qpsolvers = load("qpsolvers")
    convert = sparse.csc_matrix if name in qpsolvers.sparse_solvers else _dense
    arguments = {
        key: convert(value) if key in _MATRIX_KEYS else value for key, value in matrices.items()
    }
    try:
        with _ignoring_qpsolvers_warnings():
            problem = qpsolvers.Problem(**arguments)
            solution = qpsolvers.solve_problem(problem, name, **_OPTIONS.get(name, {}))
    except MemoryError:
        raise
    except Exception as error:
        # Each back end has its own exception for a problem that it cannot factorise.
        return str(error).rstrip(".") or type(error).__name__
    if name == "osqp" and solution.extras["info"].status_val == _OSQP_INTERRUPTED:
        raise KeyboardInterrupt
    if solution.x is None:
        return "it found no solution"
    return solution.x, solution.z


@contextmanager
def _ignoring_qpsolvers_warnings() -> Iterator[None]:
    """Ignore the warnings that come from qpsolvers, and no others, inside the block.

    `catch_warnings` would silence other threads too, and undo the filters that they add.
    """
    filters: Any = warnings.filters
    ignore_qpsolvers = ("ignore", None, Warning, re.compile("qpsolvers"), 0)
    filters.insert(0, ignore_qpsolvers)
    try:
        yield
    finally:
        with suppress(ValueError):  # Another thread may have reset the filters.
            filters.remove(ignore_qpsolvers)


def _dense(matrix: Any) -> Floats:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # Whatever a back end prints must stay out of the reply.
        pickle.dump(_solve(*pickle.load(sys.stdin.buffer)), replies)
