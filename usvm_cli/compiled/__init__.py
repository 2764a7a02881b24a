"""The inner loops, compiled by Numba.

Importing this package costs half a second, so everything else imports it late, and only for work
that repays it. Each call is bounded and releases the GIL, which keeps Ctrl-C and threads working.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from numba import njit


def _compile(licences: set[str], function: Callable[..., Any]) -> Callable[..., Any]:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    loop: Any = njit(fastmath=licences, **options)(function)  # type: ignore[call-overload]
    with suppress(RuntimeError):  # no writable cache folder: compile in every process
        loop.enable_caching()
    return loop


# The other fast-math licences would break the tests for infinity.
jit = partial(_compile, {"contract"})
summing_jit = partial(_compile, {"contract", "reassoc"})  # lets a sum be vectorised
