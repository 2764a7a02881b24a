"""Each model, as hinge problems and a rule. It is the module of its name."""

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
