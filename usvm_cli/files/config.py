"""Settings from YAML."""

import os
import re
from typing import Any

import yaml

from usvm_cli import settings
from usvm_cli.errors import InputError
from usvm_cli.files import streams
from usvm_cli.files.source import LIST_OPTIONS, ROW_OPTIONS

LARGEST = 2**20
DEEPEST = 10
_FORM = 'write one "key: value" a line, with a space after the colon'


def read(path: str) -> dict[str, Any]:
    """Parsed settings by name, and perhaps "data", "universum" and what a `Source` says."""
    text = streams.read_text(path, LARGEST, "a settings file").expandtabs(2)
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
    name, line = streams.display_name(path), 1
    values: dict[str, Any] = {}
    try:
        for key, node in _entries(text):
            line = key.start_mark.line + 1
            setting = settings.canonical_name(
                str(_plain(key, 0)), ("data", "universum", *ROW_OPTIONS)
            )
            if setting in values:
                raise InputError(f'"{setting}" is given twice.')
            values[setting] = _value(setting, _plain(node, 1), os.path.dirname(path))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{name}, line {line}: not valid YAML ({error.problem}); {_FORM}."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8.") from None
    except InputError as error:
        raise error.at(f"{name}, line {line}") from None
    except (OverflowError, ValueError):  # PyYAML lets these through
        raise InputError(
            f"{name} has a \\U escape that is no character; use single quotes."
        ) from None
    return values


def _entries(text: str) -> list[tuple[yaml.Node, yaml.Node]]:
    # The base loader leaves every scalar as text, where the others would guess at its type.
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(
            event, yaml.CollectionEndEvent
        )
        if depth > DEEPEST:
            raise InputError(f"the file nests deeper than {DEEPEST} levels, which is the limit.")
    root = yaml.compose(text, yaml.BaseLoader)
    if root is None or root.value == "":
        return []
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"these are not settings; {_FORM}.")
    return list(root.value)


def _plain(node: yaml.Node, levels: int) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if not levels:
        raise InputError("the value is nested; no setting needs more than a plain list or mapping.")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, 0) for item in node.value]
    # As LABEL=WEIGHT words. Without a space, {1:2} is a key alone.
    pairs = [(_plain(key, 0), _plain(value, 0)) for key, value in node.value]
    return [f"{key}={value}" if value else key.replace(":", "=") for key, value in pairs]


def _value(setting: str, value: Any, folder: str) -> Any:
    if setting in LIST_OPTIONS:
        return tuple(
            value
            if isinstance(value, list)
            else value.split(",")
            if setting == "ranks"
            else [value]
        )
    if setting in ROW_OPTIONS:
        if not isinstance(value, str):
            raise InputError(f"{setting} must name one column or file.")
        beside = os.path.join(folder, value)
        return beside if os.path.isfile(beside) else value or None
    if setting not in ("data", "universum"):
        return settings.parse_allowing_words(setting, value or "null", setting)
    listed = value if isinstance(value, list) else [value]
    names = [name for name in listed if name not in ("", "null", "~")]
    paths = [
        name if name == streams.STANDARD_STREAM else os.path.join(folder, os.path.expanduser(name))
        for name in names
    ]
    if re.search("[\0\ud800-\udfff]", "".join(names)):
        raise InputError(f"{setting} has a character that no path may have.")
    if setting == "data" and len(paths) != 1:
        raise InputError("data must name one file.")
    return paths[0] if setting == "data" else paths
