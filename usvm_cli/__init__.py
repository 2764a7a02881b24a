"""Universum SVMs, K-SVCR and ordinal SVMs, each answer proven by a duality gap."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from usvm_cli.errors import InputError, NotCertifiedError

if TYPE_CHECKING:
    from usvm_cli.estimators import KSVCR, SVORM, SVR, USVM, OneClassSVM

__all__ = ["KSVCR", "SVORM", "SVR", "USVM", "InputError", "NotCertifiedError", "OneClassSVM"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    if name in __all__:  # late, so that the commands never import scikit-learn
        return getattr(import_module("usvm_cli.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
