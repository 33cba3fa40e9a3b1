"""Starting the servers under test on loopback, and loading them."""

import json
import os
import re
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

KEY = "the-operator-key-of-the-benchmarks"
FILLER = "Judge the answer below by the rubric, and give your reasons in one paragraph. " * 13
PROMPT = f"Question %07d. {FILLER}"[:1020]
ANSWER = "Answer %07d. " + "The reasoning is sound and the conclusion follows. " * 4
BODY = json.dumps({"model": "m", "messages": [{"role": "user", "content": PROMPT}]})
PROJECT = {"id": "default", "name": "default", "settings": {"scrub": [], "include_params": ["model"]}}
ENTRIES_PER_IMPORT = 10_000
WITHOUT_PROXIES = urllib.request.build_opener(urllib.request.ProxyHandler({}))
#: Of the report: the work, what was measured, and the result.
Row = tuple[str, str, str]


@dataclass
class Server:
    pid: int
    port: int

    def send(self, method: str, path: str, body: object = None, key: str = KEY) -> str:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", data, headers, method=method)
        with WITHOUT_PROXIES.open(request, timeout=300) as reply:
            return str(reply.read().decode())

    def configure(self, **settings: object) -> None:
        self.send("PATCH", "/api/v1/projects/default", {"settings": settings})

    def metric(self, series: str) -> float:
        lines = self.send("GET", "/metrics").splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"{series} "))

    def status(self, field: str) -> int:
        return int(Path(f"/proc/{self.pid}/status").read_text().split(f"{field}:")[1].split()[0])

    def peak_megabytes(self) -> float:
        return self.status("VmHWM") / 1000

    def load(self, entries: int) -> None:
        for first in range(0, entries, ENTRIES_PER_IMPORT):
            part = [entry(number) for number in range(first, min(first + ENTRIES_PER_IMPORT, entries))]
            bundle = {"format": "semula/1", "project": PROJECT, "entries": part, "aliases": []}
            self.send("POST", "/api/v1/import", {"bundle": bundle})


def entry(number: int) -> dict[str, Any]:
    request = {"messages": [{"role": "user", "content": PROMPT % number}], "tools": [], "params": {"model": "m"}}
    response = {"message": {"role": "assistant", "content": ANSWER % number}, "finish_reason": "stop", "usage": None}
    made = "2027-01-05T09:00:00.000Z"
    fixed = {"created_at": made, "updated_at": made, "pinned": False, "selection": "first", "version": 1}
    return {"id": f"01K{number:023d}", "request": request, "responses": [response], **fixed}


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("a server did not get ready")
        time.sleep(0.002)


@contextmanager
def started(command: Callable[[int], list[str]], env: dict[str, str]) -> Iterator[Server]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    env = {"PATH": os.environ["PATH"], **env}
    with subprocess.Popen(command(port), env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(listens)
            yield Server(process.pid, port)
        finally:
            process.terminate()


@contextmanager
def semula(binary: str, data_dir: str | None = None, **settings: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"DATA_DIR": data_dir or scratch, "API_KEY": KEY, **settings}
        env = {f"SEMULA_{name}": value for name, value in settings.items()}
        with started(lambda port: [binary, "serve", "--port", str(port)], env) as server:
            server.send("GET", "/health")
            yield server


@contextmanager
def semula_run(binary: str, *flags: str, **settings: str) -> Iterator[tuple[Server, str]]:
    """The server of a `semula run` whose command only waits, and that command's token."""
    env = {"PATH": os.environ["PATH"]} | {f"SEMULA_{name}": value for name, value in settings.items()}
    command = [binary, "run", *flags, "--", "/bin/sh", "-c", "echo ${SEMULA_URL##*:} $OPENAI_API_KEY; exec cat"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True) as run:
        assert run.stdout
        port, token = run.stdout.readline().split()
        yield Server(run.pid, int(port)), token


@contextmanager
def loaded_semula(binary: str, entries: int, **settings: str) -> Iterator[Server]:
    """Restarted after loading, so that its peak memory is that of replay."""
    with tempfile.TemporaryDirectory() as data_dir:
        with semula(binary, data_dir) as server:
            server.load(entries)
        with semula(binary, data_dir, **settings) as server:
            yield server


def write_fixtures(file: Path, entries: int) -> None:
    fixtures = [{"match": {"userMessage": PROMPT % n}, "response": {"content": ANSWER % n}} for n in range(entries)]
    file.write_text(json.dumps({"fixtures": fixtures}))


def peer_with(program: str, fixtures: Path) -> AbstractContextManager[Server]:
    options = ["-h", "127.0.0.1", "--log-level", "silent", "-f", str(fixtures)]
    return started(lambda port: [program, "-p", str(port), *options], {})


@contextmanager
def peer(program: str, entries: int) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name:
        write_fixtures(Path(name) / "fixtures.json", entries)
        with peer_with(program, Path(name) / "fixtures.json") as server:
            yield server


@dataclass
class Load:
    per_second: float
    median_ms: float


def wrk(server: Server, prompts: int, seconds: int, connections: int = 16, first: int = 0) -> Load:
    """Sends the prompts in a scattered order, each once before any comes again."""
    script = f"""
        local headers = {{Host = "localhost", Authorization = "Bearer {KEY}", ["Content-Type"] = "application/json"}}
        local template = wrk.format("POST", nil, headers, string.format([[{BODY}]], 0))
        local before, after = template:match("^(.*Question )0000000(.*)$")
        local turn = 0
        request = function()
            turn = (turn + 7919) % {prompts}
            return before .. string.format("%07d", {first} + turn) .. after
        end
        done = function(summary, latency)
            local errors = summary.errors
            local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
            print("result", summary.requests / summary.duration * 1e6, latency:percentile(50) / 1000, failed)
        end
    """
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write(script)
        file.flush()
        url = f"http://127.0.0.1:{server.port}/v1/chat/completions"
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", file.name, url]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    per_second, median_ms, failed = map(float, re.split(r"result\s+", output)[1].split())
    if failed:
        raise RuntimeError(f"{failed:.0f} requests failed:\n{output}")
    return Load(per_second, median_ms)
