"""What can be asked for."""

from usvm_cli.settings.fields import DECLARED, MODELS, PLAIN, Resources, Settings
from usvm_cli.settings.parsing import (
    assemble,
    canonical_name,
    parse,
    parse_with_words,
    rounded,
    spell,
)
