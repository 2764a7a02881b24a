"""The settings: as they are declared, as a user requests them, and as a model has them."""

from usvm_cli.settings.declarations import DECLARED, Declaration
from usvm_cli.settings.fields import METRICS, MODELS, PLAIN, Resources, Settings
from usvm_cli.settings.formats import FORMAT_VERSION, base_settings, later_settings
from usvm_cli.settings.parsing import (
    canonical_name,
    format_value,
    parse,
    parse_allowing_words,
    parse_metric,
    rounded,
)
from usvm_cli.settings.requested import Requested, resources_of
