"""What the front ends need to know of each setting, read from its annotation in fields.py."""

from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import msgspec

from usvm_cli.errors import as_flag
from usvm_cli.settings.fields import TYPES_IN_WORDS, Resources, Settings


class Declaration(NamedTuple):
    name: str
    kind: Any  # the annotation that a resolved value must satisfy
    open_words: tuple[str, ...]  # what may be given instead, to leave the value to the data
    default: Any
    meaning: str
    metavar: str  # how --help shows the value, or "" for a switch
    expects: str  # the values that are allowed, in words
    default_in_words: str | None  # where the default is not one fixed value
    short_flag: str | None
    alias: str | None

    @property
    def flags(self) -> list[str]:
        flags = [as_flag(self.name)]
        if self.short_flag:
            flags.insert(0, self.short_flag)
        if self.alias:
            flags.append(as_flag(self.alias))
        return flags


def _declare(field: msgspec.structs.FieldInfo) -> Declaration:
    *parts, about = get_args(field.type)
    kind = Annotated[tuple(parts)] if len(parts) > 1 else parts[0]
    if get_origin(kind) in (Union, UnionType):  # the main type comes first, before None or a word
        kind = get_args(kind)[0]
    notes = about.extra
    open_words = notes["open_words"]
    choices = (*open_words, *get_args(kind)) if get_origin(kind) is Literal else ()
    return Declaration(
        name=field.name,
        kind=field.type,
        open_words=open_words,
        default="auto" if "auto" in open_words else field.default,
        meaning=about.description,
        metavar=notes["metavar"] or "|".join(choices),
        expects=notes["expects"] or TYPES_IN_WORDS.get(kind) or f"one of {', '.join(choices)}",
        default_in_words=notes["default"],
        short_flag=notes["short"],
        alias=notes["alias"],
    )


DECLARED = {
    field.name: _declare(field)
    for struct in (Settings, Resources)
    for field in msgspec.structs.fields(struct)
}
