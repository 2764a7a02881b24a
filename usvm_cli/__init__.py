"""Support vector machines that can learn from a universum, each certified by its duality gap.

This module is the public Python interface: the scikit-learn estimators, `tune` and their errors.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from usvm_cli.errors import InputError, MissingExtraError, NotCertifiedError

if TYPE_CHECKING:
    from usvm_cli.estimators import KSVCR, SVORM, SVR, USVM, OneClassSVM, tune

__all__ = [
    "KSVCR",
    "SVORM",
    "SVR",
    "USVM",
    "InputError",
    "NotCertifiedError",
    "OneClassSVM",
    "tune",
]
__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    """Import an estimator on first use, so that the commands never import scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module("usvm_cli.estimators"), name)
    except MissingExtraError as error:
        # scikit-learn is not installed. `hasattr` needs an AttributeError, but `from usvm_cli
        # import USVM` would discard its message, which says what to install. So an import
        # statement, recognised by the importlib function that it calls, gets the original error.
        if sys._getframe(1).f_code.co_name == "_handle_fromlist":
            raise
        raise AttributeError(str(error)) from None
