"""Universum SVMs, K-SVCR and ordinal SVMs, each answer proven by a duality gap."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from usvm_cli.errors import InputError, MissingExtraError, NotCertifiedError

if TYPE_CHECKING:
    from usvm_cli.estimators import KSVCR, SVORM, SVR, USVM, OneClassSVM

__all__ = ["KSVCR", "SVORM", "SVR", "USVM", "InputError", "NotCertifiedError", "OneClassSVM"]
__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    """Load the estimators late, so that the commands never import scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module("usvm_cli.estimators"), name)
    except MissingExtraError as error:
        # hasattr needs an AttributeError, whose message an import statement would throw away.
        if sys._getframe(1).f_code.co_name == "_handle_fromlist":
            raise
        raise AttributeError(str(error)) from None
