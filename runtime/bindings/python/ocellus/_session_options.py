"""A session's options as keywords. The library's table declares them."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from . import _native
from ._types import Error, Path

OptionValue = Path | bool | int | float | None


class Option(NamedTuple):
    kind: str
    """plain, path, switch or bytes."""
    flag: str
    placeholder: str
    help: str


OPTIONS = {name: Option(*fields) for name, fields in _native.session_options()}


def _to_text(name: str, value: OptionValue) -> str:
    if name not in OPTIONS or OPTIONS[name].kind != "path":
        return str(value)
    if not isinstance(value, str | bytes | os.PathLike):
        raise Error(f"{name} must be a path, not {value!r}")
    return os.fsdecode(value)


def to_texts(options: Mapping[str, OptionValue]) -> dict[str, str]:
    """None leaves an option at its default."""
    return {name: _to_text(name, value) for name, value in options.items() if value is not None}


def to_native(options: Mapping[str, OptionValue]) -> _native.SessionOptions:
    """An unknown name, or a value that does not suit its option, is an Error."""
    native = _native.SessionOptions()
    for name, text in to_texts(options).items():
        native.set(name, os.fsencode(text))
    return native


def describe_options() -> str:
    return "".join(f"\n    {name}: {option.help}" for name, option in OPTIONS.items())
