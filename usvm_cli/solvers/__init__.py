"""From a problem to a certified solution."""

from usvm_cli.solvers.batch import BatchSolver
from usvm_cli.solvers.hard_margin import solve_hard
from usvm_cli.solvers.plan import Plan, engine_bytes
from usvm_cli.solvers.solver import Solver
