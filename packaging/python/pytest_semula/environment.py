"""The variables that point clients at the server. Which they are is for the binary to say."""

from __future__ import annotations

import os
from collections.abc import Mapping


def changes_to(given: Mapping[str, str]) -> dict[str, str | None]:
    """What `semula run` changed for its command. None stands for a variable that it removed."""
    # The holder's Python may have set LC_CTYPE for itself.
    names = {*os.environ, *given} - {"LC_CTYPE"}
    return {name: given.get(name) for name in names if given.get(name) != os.environ.get(name)}


class Environment:
    def __init__(self, changes: Mapping[str, str | None], project_url: str, scope_url: str) -> None:
        self._wanted = {name: scope_url if value == project_url else value for name, value in changes.items()}
        self._before = {name: os.environ.get(name) for name in changes}

    def apply(self) -> None:
        _set(self._wanted)

    def restore(self) -> None:
        _set(self._before)


def _set(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
