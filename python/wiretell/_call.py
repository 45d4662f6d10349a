"""Keyword arguments to a command line."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from . import _native

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]


def listed(value: Any) -> list[Any]:
    """One value, several or none, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | set | range | Iterator) else [value]


def _words(name: str, value: Any) -> Iterator[str]:
    option = "--" + {"views": "view"}.get(name, name).replace("_", "-")
    for own in [f"{key}={own}" for key, own in value.items()] if isinstance(value, Mapping) else listed(value):
        if own is not False:
            yield option if own is True else f"{option}={own}"


def call(
    command: Sequence[str],
    paths: Paths,
    options: Mapping[str, Any],
    keep: str = "",
    attacks: Sequence[object] = (),
    defenses: Sequence[object] = (),
) -> _native.Reply:
    """Runs a command, and passes its warnings on."""
    words = [word for name, value in options.items() for word in _words(name, value)]
    files = [os.fspath(path) for path in listed(paths)]
    arguments = ["wiretell", *command, *words, *(["--", *files] if files else [])]
    reply = _native.call(arguments, _native.__file__, keep, attacks, defenses)
    for warning in reply.warnings:
        warnings.warn(warning, stacklevel=4)
    return reply
