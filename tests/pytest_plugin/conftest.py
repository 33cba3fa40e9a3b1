"""A user's project in a temporary directory, in which the installed pytest runs as a process of its own."""

import json
import shutil
import socket
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest

HERE = Path(__file__).parent
PYTEST = str(Path(sys.executable).with_name("pytest"))
SEMULA = str(Path(sys.executable).with_name("semula"))
REPLAY = ["--semula-store=recordings"]
RECORD = [*REPLAY, "--semula-record"]


@dataclass
class Run:
    status: int
    output: str
    # Each test's outcomes and texts, from the JUnit file.
    outcomes: dict
    texts: dict

    def expect(self, status):
        assert self.status == status, self.output
        return self

    def section(self, title):
        return self.output.partition(f"= {title} =")[2].partition("\n=")[0]


class Project:
    def __init__(self, base, vendor):
        self.directory, self.scratch, self.notes = base / "project", base / "tmp", base / "prompts"
        self.junit = base / "junit.xml"
        self.directory.mkdir()
        self.scratch.mkdir()
        self.notes.touch()
        shutil.copy(HERE / "cases/llm.py", self.directory)
        self.answerer = json.dumps([sys.executable, "-IS", str(HERE / "answerer.py"), str(self.notes)])
        # The virtualenv is not activated, and the user has a vendor's settings.
        self.environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(base),
            "TMPDIR": str(self.scratch),
            "PYTEST_ADDOPTS": f"--junitxml={self.junit}",
            "SEMULA_ANSWERER_COMMAND": self.answerer,
            "OPENAI_BASE_URL": vendor,
            "ANTHROPIC_BASE_URL": vendor,
            "OPENAI_API_KEY": "vendor-key",
            "ANTHROPIC_AUTH_TOKEN": "vendor-token",
        }

    def write(self, name, text):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")

    def add_case(self, name):
        shutil.copy(HERE / f"cases/{name}.py", self.directory / f"test_{name}.py")

    def add_empty_store(self):
        self.write("recordings/semula.json", '{"format": "semula/2", "project": {"id": "default"}}')

    def start(self, command, within=".", **variables):
        environment = {name: value for name, value in (self.environment | variables).items() if value is not None}
        self.junit.unlink(missing_ok=True)
        return subprocess.Popen(
            command,
            cwd=self.directory / within,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )

    def finish(self, process):
        try:
            output, _ = process.communicate(timeout=120)
        finally:
            process.kill()
        outcomes, texts = {}, {}
        for case in ElementTree.parse(self.junit).iter("testcase") if self.junit.exists() else []:
            ends = [end for end in case if end.tag in ("failure", "error", "skipped")]
            name = case.get("name")
            outcomes[name] = "+".join(filter(None, [outcomes.get(name), *(end.tag for end in ends)])) or "passed"
            texts[name] = texts.get(name, "") + "".join(end.text or "" for end in ends)
        return Run(process.returncode, output, outcomes, texts)

    def run(self, command, **how):
        return self.finish(self.start(command, **how))

    def pytest(self, *arguments, **how):
        return self.run([PYTEST, *arguments], **how)

    def prompts(self):
        """One for each run of the answerer."""
        return sorted(json.loads(line) for line in self.notes.read_text().splitlines())

    def entries(self):
        return list((self.directory / "recordings/entries").glob("*.json"))

    def processes(self):
        """Those that inherited this project's environment."""
        found = []
        for environ in Path("/proc").glob("[0-9]*/environ"):
            try:
                if f"TMPDIR={self.scratch}\0".encode() in environ.read_bytes():
                    found.append(environ.parent.name)
            except OSError:
                pass
        return found


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def closed_url():
    """An address of our own that refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def project(tmp_path, closed_url):
    return Project(tmp_path, closed_url)
