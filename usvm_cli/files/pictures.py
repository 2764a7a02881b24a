"""Saving a figure."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from usvm_cli.errors import InputError, MissingExtraError
from usvm_cli.files import outputs, streams

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each format, with the date left out so that the same picture gives the same file.
_METADATA: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def check(path: str | None) -> None:
    if path is None:
        return
    if _format(path) not in _METADATA:
        raise InputError(f"cannot tell the format of {path}; end its name in .png, .svg or .pdf.")
    if find_spec("matplotlib") is None:
        raise MissingExtraError("drawing", "matplotlib", "plot")


def write(figure: "Figure", path: str) -> None:
    from matplotlib import rc_context

    with outputs.writing(path) as stream, rc_context({"svg.hashsalt": "usvm"}):
        figure.savefig(stream, format=_format(path), dpi=130, metadata=_METADATA[_format(path)])


def _format(path: str) -> str:
    return "png" if path == streams.STANDARD else Path(path).suffix.lower().removeprefix(".")
