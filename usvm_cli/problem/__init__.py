"""The mathematics: one hinge problem, its best thresholds and its certificate."""

from usvm_cli.problem.certificate import Certificate, assess, certify, primal_objective, totals
from usvm_cli.problem.hinge import ZERO, Goal, HingeProblem, Solution, Terms, w_error_limit
from usvm_cli.problem.thresholds import optimal_intervals
