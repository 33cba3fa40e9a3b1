"""A file in which each of a session's processes notes what it has seen. It outlives a worker that crashes."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import Any

from .troubles import Trouble


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path
        # Opened now, since a test may fake the file system. Each line is one write, so none is torn.
        self._file = path.open("ab", buffering=0)

    def close(self) -> None:
        self._file.close()

    def note_seen(self, troubles: list[Trouble]) -> None:
        for trouble in troubles:
            self._write("seen", [trouble.identity, trouble.calls])

    def note_stray(self, text: str) -> None:
        """What went wrong outside any test."""
        self._write("stray", text)

    def strays(self) -> list[str]:
        # Every worker imports every module.
        return list(dict.fromkeys(value for kind, value in self._read() if kind == "stray"))

    def unseen(self, of_the_run: list[Trouble]) -> list[Trouble]:
        """Those of the run's troubles that no scope's reset told of."""
        seen: Counter[str] = Counter()
        for identity, calls in (value for kind, value in self._read() if kind == "seen"):
            seen[identity] += calls
        # The totals decide, since a full list counts calls without naming them.
        if sum(trouble.calls for trouble in of_the_run) <= sum(seen.values()):
            return []
        return [trouble for trouble in of_the_run if trouble.calls > seen[trouble.identity]]

    def _write(self, kind: str, value: object) -> None:
        self._file.write(json.dumps([kind, value]).encode() + b"\n")

    def _read(self) -> list[Any]:
        return [json.loads(line) for line in self._path.read_bytes().splitlines()]
