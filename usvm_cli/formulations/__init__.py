"""The kinds of model. Each turns rows into hinge problems, and their solutions into a rule.

Each formulation lives in the module of its name, where `formulation_of` finds it.
"""

from usvm_cli.formulations.checks import (
    MARK_THE_UNIVERSUM,
    faults,
    ineffective_settings,
    refuse_impossible,
    refuse_ineffective,
)
from usvm_cli.formulations.formulation import (
    ClassIndices,
    Formulation,
    Scheme,
    formulation_for,
    formulation_of,
)
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import (
    LARGEST_SCORE,
    NEITHER,
    Decision,
    Greatest,
    Guarded,
    Intervals,
    Rule,
    Value,
    Votes,
    sides,
)
