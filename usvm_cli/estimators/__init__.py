"""scikit-learn estimators over the same code as the commands."""

from importlib.util import find_spec

from usvm_cli.errors import MissingExtraError

if find_spec("sklearn") is None:
    raise MissingExtraError("the Python interface", "scikit-learn", "sklearn")

from usvm_cli.estimators.models import KSVCR, SVORM, SVR, USVM, OneClassSVM
from usvm_cli.estimators.tuning import tune
