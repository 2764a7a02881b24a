"""The decorators that compile the loops with Numba and cache the machine code between runs."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

from usvm_cli.errors import InputError
from usvm_cli.runtime import fork_safe

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    raise InputError(
        "this work needs Numba's compiler, which NUMBA_DISABLE_JIT turns off; unset it."
    )
fork_safe(global_compiler_lock)


class _OptionalCache(FunctionCache):
    """Numba's disk cache, with its failures ignored.

    The cache only saves time, so one that is damaged or has no room must not stop the work.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the cached machine code, or None if it has to be compiled again."""
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # A damaged pickle may raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def _compile(fastmath_flags: set[str], function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` as a Numba loop that releases the GIL and compiles on its first call."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    decorator = numba.njit(fastmath=fastmath_flags, **options)  # type: ignore[call-overload]
    loop: Any = decorator(function)
    # Numba raises this if no cache folder is writable. The loop then compiles in every process.
    with suppress(RuntimeError):
        loop._cache = _OptionalCache(function)
    return loop


# The usual decorator. "contract" allows fused multiply-adds. Full fast-math would assume that
# every value is finite, and the loops rely on infinities.
jit = partial(_compile, {"contract"})

# The decorator for loops that may also reorder additions, which lets a sum be vectorised.
summing_jit = partial(_compile, {"contract", "reassoc"})
