"""A working directory with recordings, which are made by `semula run` or written as files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
BINARY = HERE.parent.parent / "target/debug/semula"


def chromium(playwright):
    path = shutil.which(os.environ.get("SEMULA_TEST_CHROMIUM", "chromium"))
    assert path, "install Chromium, or name it in SEMULA_TEST_CHROMIUM"
    return playwright.chromium.launch(executable_path=path)


def ulid(number):
    return f"01K{number:023d}"


def user(content):
    return {"role": "user", "content": content}


def chat(*messages, **fields):
    return {"model": "m", "messages": [user(it) if isinstance(it, str) else it for it in messages], **fields}


def call(name, arguments, id="call_1"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": id, "type": "function", "function": {"name": name, "arguments": text}}


def tool(name, description="", **properties):
    parameters = {"type": "object", "properties": properties}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


class Project:
    def __init__(self, directory):
        self.directory = directory

    def semula(self, *arguments, **settings):
        environment = {"PATH": os.environ["PATH"]} | {f"SEMULA_{name}": it for name, it in settings.items()}
        return subprocess.run(
            [BINARY, *arguments],
            cwd=self.directory,
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    def run(self, calls, *flags, **settings):
        """`calls` are pairs of a request and what the answerer says to it."""
        self.write("calls.json", calls)
        command = json.dumps(["/bin/cat", str(self.directory / "answer.json")])
        app = [sys.executable, "-IS", HERE / "app.py"]
        return self.semula(
            "run", "--recordings", "recordings", *flags, "--", *app, ANSWERER_COMMAND=command, **settings
        )

    def write(self, name, value):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(value))

    def plant(self, *entries, **project):
        """Each entry is a request and its answers."""
        project = {"id": "evals", "settings": {"scrub": []}, **project}
        self.write("recordings/semula.json", {"format": "semula/2", "project": project})
        for number, (request, *answers) in enumerate(entries):
            answers = [{"content": it} if isinstance(it, str) else it for it in answers]
            entry = {"id": ulid(number), "key_version": 2, "request": request, "responses": answers}
            self.write(f"recordings/entries/{ulid(number)}.json", entry)

    def report(self, *misses, name="report.json", **fields):
        """Each miss is a request, and is nearest to the entry of the same number."""
        misses = [
            {"id": f"miss{at}", "request": it, "nearest": {"entry_id": ulid(at), "score": 0.5, "differs_at": "tools"}}
            for at, it in enumerate(misses)
        ]
        self.write(name, {"hits": 0, "recorded": 0, "misses": misses, "used": [], "unused": [], **fields})
        return name

    def view(self, *reports):
        flags = ["--report", *reports] if reports else []
        ran = self.semula("recordings", "view", "recordings", "--out", "page.html", *flags)
        assert ran.returncode == 0, ran.stderr
        return self.directory / "page.html"
