"""How the loops are compiled, and kept between runs."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

from usvm_cli.errors import InputError
from usvm_cli.runtime import guarded

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    raise InputError(
        "this work needs Numba's compiler, which NUMBA_DISABLE_JIT turns off; unset it."
    )
guarded(global_compiler_lock)


class _OptionalCache(FunctionCache):
    """The cache only saves time, so one that is damaged or has no room must not stop the work."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle may raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def _compile(licences: set[str], function: Callable[..., Any]) -> Callable[..., Any]:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    loop: Any = numba.njit(fastmath=licences, **options)(function)  # type: ignore[call-overload]
    with suppress(RuntimeError):  # no writable cache folder: compile in every process
        loop._cache = _OptionalCache(function)
    return loop


# The other fast-math licences would break the tests for infinity.
jit = partial(_compile, {"contract"})
summing_jit = partial(_compile, {"contract", "reassoc"})  # lets a sum be vectorised
