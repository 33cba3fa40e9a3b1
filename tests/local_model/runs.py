"""Runs an app three times: straight against llama-server, recording through it, and replaying with it stopped."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from llama import KEY, llama_server

HERE = Path(__file__).parent
SEMULA = HERE.parent.parent / "target/debug/semula"
RUN = [SEMULA, "run", "--recordings", "recordings", "--deny-refused"]


@dataclass
class Runs:
    #: What the app printed in each.
    direct: dict
    recorded: dict
    replayed: dict
    #: What semula printed in the last two.
    recording_summary: str
    replay_summary: str
    entries: list


def execute(command, directory, **environment):
    environment["HOME"] = str(directory)
    done = subprocess.run(
        command, check=False, cwd=directory, env=environment, input="", capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def upstream(url):
    return {"SEMULA_UPSTREAM_URL": f"{url}/v1", "SEMULA_UPSTREAM_KEY": KEY}


def three_runs(directory, script, direct_arguments=()):
    app = [sys.executable, HERE / script]
    with llama_server(directory / "llama.log") as url:
        settings = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_BASE": f"{url}/v1", "OPENAI_API_KEY": KEY}
        direct = execute([*app, *direct_arguments], directory, **settings)
        recorded = execute([*RUN, "--record-through", "--", *app], directory, **upstream(url))
    replayed = execute([*RUN, "--mode", "strict", "--", *app], directory)
    printed = [json.loads(run.stdout) for run in (direct, recorded, replayed)]
    entries = [json.loads(file.read_bytes()) for file in (directory / "recordings/entries").iterdir()]
    return Runs(*printed, recorded.stderr, replayed.stderr, entries)
