"""What a model predicts: classes, ranks, real values, or whether a row is an outlier."""

from usvm_cli.targets.classes import MOST_CLASSES, NO_CLASS, Classes, Name, Ranks
from usvm_cli.targets.coding import Coding, kind_of
from usvm_cli.targets.numbers import LARGEST_LABEL, as_numbers
from usvm_cli.targets.one_class import NO_LABELS, OneClass
from usvm_cli.targets.real_values import (
    LARGEST_LOGARITHM,
    RealValues,
    prediction_limits,
    transformed,
    untransformed,
)
from usvm_cli.targets.roles import Role, Roles, roles_of_labels
from usvm_cli.targets.target import Target
