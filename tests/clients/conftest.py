"""Runs programs under `semula run`, with a stand-in answerer and nothing of the developer's own settings."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BINARIES = HERE.parent.parent / "target/debug"


class Semula:
    def __init__(self, directory):
        self.directory = directory
        self.notes = directory / "runs.jsonl"
        self.notes.touch()

    def run(self, flags, command, **variables):
        self.execute(["semula", "run", *flags, "--", *command], **variables)

    def execute(self, command, **variables):
        environment = {
            "PATH": os.pathsep.join([str(BINARIES), str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(self.directory),
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "SEMULA_ANSWERER_COMMAND": json.dumps([sys.executable, "-IS", str(HERE / "answerer.py"), str(self.notes)]),
            "SEMULA_ANSWERER_CONCURRENCY": "32",
            **variables,
        }
        subprocess.run(command, cwd=self.directory, env=environment, stdin=subprocess.DEVNULL, check=True, timeout=300)

    def runs(self):
        """The request that each answerer process got."""
        return [json.loads(line) for line in self.notes.read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def semula(tmp_path):
    return Semula(tmp_path)
