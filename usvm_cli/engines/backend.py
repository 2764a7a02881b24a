"""Calls into qpsolvers. A long call runs in a child process, which can be stopped."""

import io
import os
import pickle
import subprocess
import sys
import threading
import warnings
from contextlib import redirect_stdout, suppress
from typing import Any

from usvm_cli.arrays import Floats
from usvm_cli.runtime.monitor import Monitor

Answer = tuple[Floats, Floats | None] | None  # the variables and the inequalities' multipliers
_children: set[subprocess.Popen[bytes]] = set()
_one_at_a_time = threading.Lock()  # a call silences the whole process's warnings and stdout
# Each back end has its own words for accuracy; those not listed keep their defaults.
_OPTIONS: dict[str, dict[str, Any]] = {
    "osqp": {
        "eps_abs": 1e-6,
        "eps_rel": 1e-6,
        "polishing": True,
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
    with warnings.catch_warnings(action="ignore"):
        import qpsolvers

    return list(qpsolvers.available_solvers)


def call(name: str, matrices: dict[str, Any], long: bool, monitor: Monitor) -> Answer:
    """Solve the QP of qpsolvers' `matrices`. Only a certificate can say if the answer is good."""
    if not long:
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
                    return pickle.loads(reply) if child.returncode == 0 else None
            return None
        finally:
            child.kill()
            _children.discard(child)


def stop_children() -> None:
    """For a process that is about to end without unwinding."""
    for child in list(_children):
        child.kill()


def _solve(name: str, matrices: dict[str, Any]) -> Answer:
    import qpsolvers
    from scipy import sparse

    convert = sparse.csc_matrix if name in qpsolvers.sparse_solvers else _dense
    given = {key: convert(value) if key in "PGA" else value for key, value in matrices.items()}
    # OSQP prints even when it is told not to.
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        try:
            found = qpsolvers.solve_problem(
                qpsolvers.Problem(**given), name, **_OPTIONS.get(name, {})
            )
        except MemoryError:
            raise
        except Exception:  # each back end has its own for a problem that it cannot factorise
            return None
    if name == "osqp" and found.extras["info"].status_val == 10:  # it swallowed a Ctrl-C
        raise KeyboardInterrupt
    return None if found.x is None else (found.x, found.z)


def _dense(matrix: Any) -> Floats:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # whatever a back end prints must stay out of the reply
        pickle.dump(_solve(*pickle.load(sys.stdin.buffer)), replies)
