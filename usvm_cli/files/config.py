"""Reading a settings file, which is a flat YAML mapping from names to values."""

import os
import re
from typing import Any

import yaml

from usvm_cli import settings
from usvm_cli.errors import InputError
from usvm_cli.files import streams
from usvm_cli.files.source import FORMAT_OPTIONS, LIST_OPTIONS, ROW_OPTIONS, parse_format_option

# The longest settings file that is read, in characters.
_MAX_CHARACTERS = 2**20

# The deepest nesting that is accepted. PyYAML builds its tree by recursion, so the depth is
# checked before it does so.
_MAX_DEPTH = 10

# YAML forbids tabs in indentation, so they become spaces, with a tab stop every so many columns.
_TAB_SIZE = 2

# The keys whose values are the paths of data files.
_PATH_KEYS = ("data", "universum")

# The ways in which YAML says that there is no value.
_NULL_WORDS = ("", "null", "~")

# Matches a NUL or a lone surrogate, such as the YAML escapes "\0" and "\ud800" produce.
_INVALID_IN_PATH = re.compile("[\0\ud800-\udfff]")

_SYNTAX_HINT = 'write one "key: value" a line, with a space after the colon'


def read(path: str) -> dict[str, Any]:
    """Return the parsed values of a settings file, by their canonical names.

    Besides settings, the file may hold "data", "universum" and any of the `ROW_OPTIONS`.
    """
    text = streams.read_text(path, _MAX_CHARACTERS, "a settings file").expandtabs(_TAB_SIZE)
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # Text pasted from a web page has these.
    file_name = streams.display_name(path)
    line = 1
    values: dict[str, Any] = {}
    try:
        for key_node, value_node in _top_level_entries(text):
            line = key_node.start_mark.line + 1
            name = settings.canonical_name(_scalar_text(key_node), (*_PATH_KEYS, *ROW_OPTIONS))
            if name in values:
                raise InputError(f'"{name}" is given twice.')
            values[name] = _parse_value(name, _text_or_list(value_node), os.path.dirname(path))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{file_name}, line {line}: not valid YAML ({error.problem}); {_SYNTAX_HINT}."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{file_name} is not UTF-8 text; save it as UTF-8.") from None
    except InputError as error:
        raise error.at(f"{file_name}, line {line}") from None
    except OverflowError, ValueError:  # PyYAML does not wrap these in an error of its own.
        raise InputError(
            f"{file_name} has a \\U escape that is not a character; use single quotes."
        ) from None
    return values


def _top_level_entries(text: str) -> list[tuple[yaml.Node, yaml.Node]]:
    """Return the key and the value of each entry, as YAML nodes, which know their lines."""
    _refuse_deep_nesting(text)
    # The base loader leaves every scalar as text, where the others would guess at its type.
    root = yaml.compose(text, yaml.BaseLoader)
    if root is None or root.value == "":
        return []
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"these are not settings; {_SYNTAX_HINT}.")
    return list(root.value)


def _refuse_deep_nesting(text: str) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > _MAX_DEPTH:
            raise InputError(f"the file nests deeper than {_MAX_DEPTH} levels, which is the limit.")


def _scalar_text(node: yaml.Node) -> str:
    """Return the text of a scalar, and refuse a list or a mapping."""
    if not isinstance(node, yaml.ScalarNode):
        raise InputError("the value is nested; no setting needs more than a plain list or mapping.")
    return str(node.value)


def _text_or_list(node: yaml.Node) -> str | list[str]:
    """Return a value as the command line would have it.

    A mapping, such as one of class weights, becomes a list of "LABEL=WEIGHT" words.
    """
    if isinstance(node, yaml.ScalarNode):
        return _scalar_text(node)
    if isinstance(node, yaml.SequenceNode):
        return [_scalar_text(item) for item in node.value]
    pairs = [(_scalar_text(key), _scalar_text(value)) for key, value in node.value]
    # Without a space after the colon, YAML reads {1:2} as the key "1:2" with no value.
    return [f"{key}={value}" if value else key.replace(":", "=") for key, value in pairs]


def _parse_value(name: str, value: str | list[str], folder: str) -> Any:
    """Return the parsed value of one key. Paths are relative to the settings file's `folder`."""
    if name in LIST_OPTIONS:
        return _parse_list(name, value)
    if name in FORMAT_OPTIONS:
        return parse_format_option(name, value if isinstance(value, str) else " ".join(value))
    if name in ROW_OPTIONS:
        return _parse_column_or_file(name, value, folder)
    if name in _PATH_KEYS:
        return _parse_paths(name, value, folder)
    return settings.parse_allowing_words(name, value or "null", name)


def _parse_list(name: str, value: str | list[str]) -> tuple[str, ...]:
    if isinstance(value, list):
        return tuple(value)
    if name == "ranks":
        return tuple(value.split(","))
    return (value,)


def _parse_column_or_file(name: str, value: str | list[str], folder: str) -> str | None:
    """Return the path of the file of that name in `folder`, if there is one, or else the name."""
    if not isinstance(value, str):
        raise InputError(f"{name} must name one column or file.")
    path = os.path.join(folder, value)
    if os.path.isfile(path):
        return path
    return value or None


def _parse_paths(name: str, value: str | list[str], folder: str) -> str | list[str]:
    """Return the one path of "data", or the list of paths of "universum"."""
    entries = value if isinstance(value, list) else [value]
    entries = [entry for entry in entries if entry not in _NULL_WORDS]
    paths = [_resolve_path(entry, folder) for entry in entries]
    if _INVALID_IN_PATH.search("".join(entries)):
        raise InputError(f"{name} has a character that no path may have.")
    if name == "universum":
        return paths
    if len(paths) != 1:
        raise InputError("data must name one file.")
    return paths[0]


def _resolve_path(path: str, folder: str) -> str:
    if path == streams.STANDARD_STREAM:
        return path
    return os.path.join(folder, os.path.expanduser(path))
