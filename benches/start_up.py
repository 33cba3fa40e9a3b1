"""From the command to the first answer, beside the peer. See docs/benchmarks.md."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from servers import ANSWER, BODY, KEY, PROJECT, Row, Server, entry, peer_with, semula_run, write_fixtures

TURNS = 7


def write_recordings(directory: Path, entries: int) -> None:
    """As a run leaves them."""
    (directory / "entries").mkdir(parents=True)
    (directory / "semula.json").write_text(json.dumps({"format": "semula/2", "project": PROJECT}))
    for item in map(entry, range(entries)):
        text = json.dumps(item | {"key_version": 2}, indent=2, sort_keys=True)
        (directory / "entries" / f"{item['id']}.json").write_text(f"{text}\n")


def ask_for_the_last(server: Server, key: str, entries: int) -> None:
    reply = json.loads(server.send("POST", "/v1/chat/completions", (BODY % (entries - 1)).encode(), key))
    assert reply["choices"][0]["message"]["content"] == ANSWER % (entries - 1)


def ours(binary: str, directory: Path, entries: int) -> float:
    started = time.perf_counter()
    with semula_run(binary, "--recordings", str(directory), "--mode", "strict") as (server, token):
        ask_for_the_last(server, token, entries)
        return time.perf_counter() - started


def theirs(program: str, fixtures: Path, entries: int) -> float:
    started = time.perf_counter()
    with peer_with(program, fixtures) as server:
        ask_for_the_last(server, KEY, entries)
        return time.perf_counter() - started


def in_turns(*works: Callable[[], float]) -> list[float]:
    """The median of each, after a turn to warm up."""
    turns = [[work() for work in works] for _ in range(1 + TURNS)]
    return [median(of_one) for of_one in zip(*turns[1:], strict=True)]


def start_up(binary: str, program: str) -> Iterator[Row]:
    works = []
    with tempfile.TemporaryDirectory() as name:
        for entries in (1, 10_000, 100_000):
            directory, fixtures = Path(name) / str(entries), Path(name) / f"{entries}.json"
            write_recordings(directory, entries)
            write_fixtures(fixtures, entries)
            works += [partial(ours, binary, directory, entries), partial(theirs, program, fixtures, entries)]
        subprocess.run(["sync"], check=True)
        one, their_one, some, their_some, many, their_many = in_turns(*works)
    yield "the first answer, 1 entry", f"{one:.3f} s; aimock {their_one:.2f} s", f"{one / their_one:.2f}×"
    yield "the same, 10,000 entries", f"{some:.2f} s; aimock {their_some:.2f} s", f"{some / their_some:.2f}×"
    yield "the same, 100,000 entries", f"{many:.2f} s; aimock {their_many:.2f} s", f"{many / some:.1f}× ours at 10,000"
