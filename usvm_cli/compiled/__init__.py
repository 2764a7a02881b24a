"""The inner loops, compiled by Numba.

Importing Numba costs half a second, so these modules are loaded late, and only for work that repays
it. Each call is bounded and releases the GIL, which keeps Ctrl-C and threads working.
"""

import sys
from typing import Any

from usvm_cli.runtime import load


def tile_loops() -> Any:
    """Return the module `compiled.tiles`, importing it and Numba on the first call."""
    return load(f"{__name__}.tiles")


def is_loaded() -> bool:
    """Return whether this process has already paid for loading the compiler."""
    return f"{__name__}.jit" in sys.modules
