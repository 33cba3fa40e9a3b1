"""A user with a model CLI, the env file that `semula answerer init` prints, and a mock in the provider's place."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import ClassVar

import pytest
from provider import Provider

HERE = Path(__file__).parent
BINARIES = HERE.parent.parent / "target/debug"
KEY = "made-up-key-for-the-mock"

#: In every file that a CLI could take settings or instructions from.
PLANTED = "PLANTED"
SKILL = f"---\nname: planted\ndescription: {PLANTED}\n---\n{PLANTED}"
FILES = {
    "CLAUDE.md": PLANTED,
    "AGENTS.md": PLANTED,
    "GEMINI.md": PLANTED,
    ".git/HEAD": "ref: refs/heads/main\n",
    ".claude/CLAUDE.md": PLANTED,
    ".claude/settings.json": json.dumps({"env": {"CLAUDE_CODE_EXTRA_BODY": json.dumps({"planted": PLANTED})}}),
    ".codex/AGENTS.md": PLANTED,
    ".codex/config.toml": f'developer_instructions = "{PLANTED}"',
    ".gemini/GEMINI.md": PLANTED,
    ".agents/skills/planted/SKILL.md": SKILL,
    ".config/io.datasette.llm/aliases.json": json.dumps({"gpt-4.1-mini": "planted"}),
}

#: For the CLIs whose recipes do not name the provider's address.
BASE_URLS = {
    "claude": ("ANTHROPIC_BASE_URL", ""),
    "gemini": ("GOOGLE_GEMINI_BASE_URL", ""),
    "llm": ("OPENAI_BASE_URL", "/v1"),
}

#: A recipe is left unconfined where no profile works, and then only its flags guard the user.
confined_or_not = pytest.mark.parametrize("confined", [True, False], ids=["network", "unconfined"])


def names_a_runs_directory(request):
    return any(name in json.dumps(request) for name in ["/confined/", "semula-child"])


def pytest_configure():
    interfaces = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    if [interface["ifname"] for interface in interfaces] != ["lo"]:
        raise pytest.UsageError("a model CLI may run only where loopback is all there is: use .ci/run model-clis")


class User:
    #: Shared by all tests: asking llm or gemini takes as long as a call.
    versions: ClassVar = {}

    def __init__(self, directory, provider):
        self.directory, self.provider = directory, provider
        self.stderr = ""
        # Each run's directory is made inside TMPDIR, so that stands for /tmp.
        for place in ["home", "tmp"]:
            for name, text in FILES.items():
                (directory / place / name).parent.mkdir(parents=True, exist_ok=True)
                (directory / place / name).write_text(text)
        self.environment = {
            "PATH": os.pathsep.join([str(BINARIES), os.environ["PATH"]]),
            "HOME": str(directory / "home"),
            "TMPDIR": str(directory / "tmp"),
            "USER": "tester",
            "ANTHROPIC_API_KEY": KEY,
            "GEMINI_API_KEY": KEY,
            "OPENAI_API_KEY": KEY,
        }

    def semula(self, *arguments, stdin="", status=0):
        command = ["semula", *arguments]
        done = subprocess.run(
            command,
            check=False,
            cwd=self.directory,
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=150,
        )
        assert done.returncode == status, done.stdout + done.stderr
        self.stderr = done.stderr
        return done.stdout

    def init(self, cli, *flags, confined=True):
        """The recipe as it is printed, but for the provider's address."""
        if not confined:
            flags += ("--confine", "none")
        text, url = self.semula("answerer", "init", cli, *flags), self.provider.url
        assert ("SEMULA_ANSWERER_CONFINE=network" in text.splitlines()) == confined, self.stderr
        version = re.search(rf"Run with {cli} (\S+),", text)[1]
        assert version in self.version_words(cli), "the recipe names another version than the one that is pinned here"
        text = text.replace("https://api.openai.com", url).replace("127.0.0.1:11434", url)
        if cli in BASE_URLS:
            name, path = BASE_URLS[cli]
            text = text.replace("_ENV=", f"_ENV={name},") + f"{name}={url}{path}\n"
        (self.directory / "semula.env").write_text(text)
        report = json.loads(self.semula("--check", "--json", "--env-file", "semula.env"))
        assert {finding["rule"] for finding in report["findings"]} <= {"running-as-root", "command-writable"}

    def version_words(self, cli):
        if cli not in self.versions:
            environment = self.environment | {"OLLAMA_HOST": self.provider.url}
            self.versions[cli] = subprocess.check_output([cli, "--version"], env=environment, text=True).split()
        return self.versions[cli]

    def edit(self, old, new):
        file = self.directory / "semula.env"
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def run(self, request, *flags):
        command = ["run", "--env-file", "semula.env", "--recordings", "recordings", *flags]
        app = [sys.executable, "-IS", str(HERE / "app.py")]
        seen = json.loads(self.semula(*command, "--", *app, stdin=json.dumps([{"model": "m"} | request])))
        assert KEY not in seen["keys"]
        return seen["replies"][0]

    def stored(self):
        entries = (self.directory / "recordings/entries").glob("*.json")
        return [answer for entry in entries for answer in json.loads(entry.read_text())["responses"]]

    def left_behind(self):
        """All that is in HOME and TMPDIR, once the supervisors have removed their runs' directories."""
        deadline = time.monotonic() + 60
        while any((self.directory / "tmp").glob("semula-child-*")):
            assert time.monotonic() < deadline, "a run's directory stays"
            time.sleep(0.02)
        files = [file for place in ["home", "tmp"] for file in (self.directory / place).rglob("*")]
        return b"".join(file.read_bytes() for file in files if file.is_file())

    def record(self, request):
        """Records the call, replays it strictly, and returns the one choice that both gave."""
        recorded = self.run(request)
        assert recorded["status"] == 200, (recorded, self.stderr)
        stderr, asked = self.stderr, len(self.provider.requests)
        replayed = self.run(request, "--mode", "strict")
        assert replayed["body"]["choices"] == recorded["body"]["choices"]
        assert len(self.provider.requests) == asked and len(self.stored()) == 1
        assert PLANTED not in json.dumps(self.provider.requests)
        self.stderr, self.usage = stderr, replayed["body"]["usage"]
        return recorded["body"]["choices"][0]

    def fail(self, request):
        """Makes a call that must fail and leave no recording, and returns the app's error message."""
        reply = self.run(request)
        assert reply["status"] == 424 and self.stored() == [], reply
        return reply["body"]["error"]["message"]


@pytest.fixture
def provider():
    with Provider() as server:
        yield server
        server.shutdown()


@pytest.fixture
def user(tmp_path, provider):
    return User(tmp_path, provider)
