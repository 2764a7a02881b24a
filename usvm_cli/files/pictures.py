"""Saves a Matplotlib figure as a PNG, SVG or PDF file."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from usvm_cli.errors import InputError, MissingExtraError
from usvm_cli.files import outputs, streams

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The metadata of each supported format. It omits the date, so equal pictures give equal files.
_METADATA: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}

# The resolution of a raster image, in dots per inch.
_DPI = 130


def check(path: str | None) -> None:
    """Refuse a picture of unknown format, or one asked for without Matplotlib. None passes."""
    if path is None:
        return
    if _format(path) not in _METADATA:
        raise InputError(f"cannot tell the format of {path}; end its name in .png, .svg or .pdf.")
    if find_spec("matplotlib") is None:
        raise MissingExtraError("drawing", "matplotlib", "plot")


def write(figure: Figure, path: str) -> None:
    """Save `figure` in the format that the suffix of `path` names."""
    from matplotlib import rc_context

    file_format = _format(path)
    # Without a fixed salt, the identifiers inside an SVG file would be random.
    with outputs.writing(path) as stream, rc_context({"svg.hashsalt": "usvm"}):
        figure.savefig(stream, format=file_format, dpi=_DPI, metadata=_METADATA[file_format])


def _format(path: str) -> str:
    """Return the format that the path's suffix names. Standard output gets PNG."""
    if path == streams.STANDARD_STREAM:
        return "png"
    return Path(path).suffix.lower().removeprefix(".")
