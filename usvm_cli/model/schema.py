"""What must be known of a model in order to read rows for it."""

from typing import NamedTuple

from usvm_cli.features import Features
from usvm_cli.targets import Target


class Schema(NamedTuple):
    target: Target
    features: Features
