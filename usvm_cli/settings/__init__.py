"""What can be asked for."""

from usvm_cli.settings.fields import DECLARED, METRICS, MODELS, PLAIN, Resources, Settings
from usvm_cli.settings.formats import FORMAT_VERSION, base_settings, later_settings
from usvm_cli.settings.parsing import (
    assemble,
    canonical_name,
    parse,
    parse_metric,
    parse_with_words,
    rounded,
    spell,
)
