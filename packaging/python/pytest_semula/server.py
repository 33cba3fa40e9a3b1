"""`semula run` as a child of pytest. It stops, with its recordings saved, when told to or when pytest is gone."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

DISTRIBUTION = "pytest-semula"
PROGRESS_LINE = re.compile(r"^semula: \d+ running, .*\n", re.MULTILINE)
# Exit statuses.
NO_RECORDINGS = 3
NO_SUCH_COMMAND = 127


def find_binary() -> str:
    """The one that came with this plugin: PATH may lack it, or have another program of its name."""
    for distribution in metadata.distributions(name=DISTRIBUTION):
        for file in distribution.files or []:
            if file.name == "semula" and os.path.isfile(str(file.locate())):
                return os.path.realpath(str(file.locate()))
    raise pytest.UsageError(f"The semula binary is missing. Install the wheel of {DISTRIBUTION} again.")


class Server:
    def __init__(self, arguments: list[str], log: Path) -> None:
        self._log = log
        holder = [sys.executable, "-I", "-S", str(Path(__file__).with_name("holder.py"))]
        # A file never fills up as a pipe does.
        with log.open("ab") as stderr:
            try:
                self._process = subprocess.Popen(
                    [find_binary(), "run", *arguments, "--", *holder],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                    env=os.environ,
                    # Ctrl-C is for pytest alone: fixtures may still call while they are torn down.
                    start_new_session=True,
                )
            except OSError as error:
                raise pytest.UsageError(f"The semula binary cannot be run: {error}") from None

    def wait_for_environment(self) -> dict[str, str] | None:
        """What `semula run` gives its command, or None if it did not start."""
        assert self._process.stdout
        line = self._process.stdout.readline()
        return json.loads(line) if line.startswith(b"{") else None

    def stop(self, passed: bool = False) -> None:
        if self.status is None:
            # Closing the pipe would not do: a process that a test forked may hold it open.
            self._process.communicate(b"passed\n" if passed else b"failed\n")

    @property
    def status(self) -> int | None:
        """None until it has been stopped."""
        return self._process.returncode

    def output(self) -> str:
        return PROGRESS_LINE.sub("", self._log.read_text(encoding="utf-8", errors="replace")).strip()
