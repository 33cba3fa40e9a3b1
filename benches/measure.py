"""The benchmarks. Each measures the two sides of its ratio in turns, in one run. See docs/benchmarks.md."""

import asyncio
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from http.client import HTTPConnection
from statistics import median

from recordings import OF_RECORDINGS
from servers import BODY, KEY, Row, Server, loaded_semula, peer, semula, wait_until, wrk
from start_up import start_up
from stress import ECHO, STRESSES
from upstream import WITH_AN_UPSTREAM
from viewer import viewer

BINARY, PEER, *CHOSEN = sys.argv[1:]
ROUNDS = 3


def report(work: str, figures: str, result: str) -> None:
    print(f"| {work} | {figures} | {result} |", flush=True)


def rates(*loads: tuple[Server, int]) -> list[float]:
    """The median rate of each server with its number of entries, after a turn to warm up."""
    for server, entries in loads:
        wrk(server, entries, seconds=3 + entries // 8000)
    turns = [[wrk(server, entries, seconds=10).per_second for server, entries in loads] for _ in range(ROUNDS)]
    return [median(of_one_server) for of_one_server in zip(*turns, strict=True)]


def first_answer() -> None:
    for row in start_up(BINARY, PEER):
        report(*row)


def replay() -> None:
    with loaded_semula(BINARY, 1000) as ours, peer(PEER, 1000) as theirs:
        rate, their_rate = rates((ours, 1000), (theirs, 1000))
        report("replay, 1,000 entries", f"{rate:,.0f}/s; aimock {their_rate:,.0f}/s", f"{rate / their_rate:.1f}×")
        peak, their_peak = ours.peak_megabytes(), theirs.peak_megabytes()
        report("peak memory in that run", f"{peak:.0f} MB; aimock {their_peak:.0f} MB", f"{peak / their_peak:.2f}×")


def many_entries() -> None:
    with loaded_semula(BINARY, 100_000) as large, loaded_semula(BINARY, 1000) as small:
        rate, small_rate = rates((large, 100_000), (small, 1000))
        figures = f"{rate:,.0f}/s in {large.peak_megabytes():.0f} MB; at 1,000, {small_rate:,.0f}/s"
        report("replay, 100,000 entries", figures, f"{rate / small_rate:.2f}×")
        times = []
        for number in range(0, 100_000, 997):
            request = json.loads((BODY % number).replace("rubric", "rules", 1))
            started = time.perf_counter()
            found = json.loads(large.send("POST", "/api/v1/projects/default/test-match", {"request": request}))
            times.append((time.perf_counter() - started, found["nearest"]["entry_id"] == f"01K{number:023d}"))
        figures = f"{sum(right for _, right in times)} of {len(times)} right"
        report("the nearest of 100,000 entries", figures, f"{median(took for took, _ in times) * 1000:.1f} ms")


def small_cache() -> None:
    with loaded_semula(BINARY, 100_000, CACHE_BYTES=str(8 << 20)) as server:
        rate = wrk(server, 100_000, seconds=20).per_second
        report("replay, 100,000 entries, an 8 MiB cache", f"{rate:,.0f}/s", f"{server.peak_megabytes():.0f} MB")


def bare_spawn_ms() -> float:
    times = []
    for _ in range(1000):
        started = time.perf_counter()
        read, write = os.pipe()
        child = os.posix_spawn("/bin/echo", json.loads(ECHO), {}, file_actions=[(os.POSIX_SPAWN_DUP2, write, 1)])
        os.close(write)
        os.read(read, 100)
        os.waitpid(child, 0)
        os.close(read)
        times.append(time.perf_counter() - started)
    return median(times) * 1000


def miss() -> None:
    with semula(BINARY, ANSWERER_COMMAND=ECHO) as server:
        server.configure(answerer=True)
        turns = [(wrk(server, 100_000, 4, 1, turn * 100_000).median_ms, bare_spawn_ms()) for turn in range(ROUNDS)]
        assert server.metric('semula_calls_total{outcome="hit"}') == 0
    took, bare = map(median, zip(*turns, strict=True))
    report("a miss, end to end", f"{took:.2f} ms; a bare spawn {bare:.2f} ms", f"{took / bare:.1f}×")


def confined_miss() -> None:
    profiles = ("none", "offline", "network")
    with ExitStack() as stack:
        servers = [stack.enter_context(semula(BINARY, ANSWERER_COMMAND=ECHO, ANSWERER_CONFINE=it)) for it in profiles]
        for server in servers:
            server.configure(answerer=True)
        turns = [[wrk(server, 100_000, 4, 1, turn * 100_000).median_ms for server in servers] for turn in range(ROUNDS)]
        assert all(server.metric('semula_calls_total{outcome="hit"}') == 0 for server in servers)
    unconfined, *confined = map(median, zip(*turns, strict=True))
    for profile, took in zip(profiles[1:], confined, strict=True):
        figures = f"{took:.2f} ms; unconfined {unconfined:.2f} ms"
        report(f"a miss under `{profile}`", figures, f"{took - unconfined:+.1f} ms")


async def ask(server: Server, number: int) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    body = BODY % number
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}"
    writer.write(f"{head}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n{body}".encode())
    reply = await reader.read()
    writer.close()
    assert reply.startswith(b"HTTP/1.1 200"), reply


async def drain(fleet: list[Server], calls: int, first: int = 0) -> tuple[float, float]:
    """Parks all the calls, then switches the answerer on. Returns the seconds that each half took."""
    fleet[0].configure(mode="record", answerer=False)
    await asyncio.sleep(0.5)
    started = time.perf_counter()
    held = asyncio.gather(*(ask(fleet[number % len(fleet)], first + number) for number in range(calls)))
    await asyncio.to_thread(wait_until, lambda: sum(server.metric("semula_held") for server in fleet) == calls)
    parked = time.perf_counter()
    fleet[0].configure(answerer=True)
    await held
    return parked - started, time.perf_counter() - parked


def burst() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 20_000), most))
    each, peak = {}, 0.0
    for calls in (500, 5000):
        with semula(BINARY, ANSWERER_COMMAND=ECHO) as server:
            each[calls], peak = sum(asyncio.run(drain([server], calls))) / calls * 1000, server.peak_megabytes()
    figures = f"{each[5000]:.2f} ms a call in {peak:.0f} MB; at 500, {each[500]:.2f} ms"
    report("5,000 calls parked, then drained", figures, f"{each[5000] / each[500]:.2f}×")


def replicas() -> None:
    calls, url = 120, os.environ["SEMULA_TEST_POSTGRES"]
    slow = json.dumps(["/bin/sh", "-c", "sleep 0.2; echo An answer."])
    rate = {}
    for size in (1, 3):
        with ExitStack() as stack:
            fleet = [stack.enter_context(semula(BINARY, ANSWERER_COMMAND=slow, DATABASE_URL=url)) for _ in range(size)]
            rate[size] = calls / asyncio.run(drain(fleet, calls, size * calls))[1]
    report("200 ms answers on three replicas", f"{rate[3]:.1f}/s; on one, {rate[1]:.1f}/s", f"{rate[3] / rate[1]:.2f}×")


def timed_miss(connection: HTTPConnection, number: int) -> float:
    started = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", (BODY % number).encode(), {"X-API-Key": KEY})
    reply = connection.getresponse()
    assert reply.read() and reply.getheader("x-semula-outcome") == "recorded"
    return (time.perf_counter() - started) * 1000


def before() -> None:
    """Against another build, under the same drift of the machine: replay at the same time, and misses in turn."""
    if not (other := os.environ.get("SEMULA_BEFORE")):
        report("against an earlier build", "SEMULA_BEFORE does not name its binary", "not measured")
        return
    with loaded_semula(BINARY, 1000) as ours, loaded_semula(other, 1000) as theirs, ThreadPoolExecutor(2) as pool:
        turns = [list(pool.map(lambda server: wrk(server, 1000, 5).per_second, (ours, theirs))) for _ in range(12)]
    rate, their_rate = map(sum, zip(*turns, strict=True))
    figures = f"{rate / len(turns):,.0f}/s; before, {their_rate / len(turns):,.0f}/s"
    report("replay, both at once", figures, f"{rate / their_rate - 1:+.1%}")

    with semula(BINARY, ANSWERER_COMMAND=ECHO) as ours, semula(other, ANSWERER_COMMAND=ECHO) as theirs:
        for server in (ours, theirs):
            server.configure(answerer=True)
        connections = [HTTPConnection("127.0.0.1", server.port) for server in (ours, theirs)]
        turns = [[timed_miss(connection, number) for connection in connections] for number in range(3000)]
    took, their_time = map(median, zip(*turns, strict=True))
    report("a miss", f"{took:.2f} ms; before, {their_time:.2f} ms", f"{took / their_time - 1:+.1%}")


def report_all(benchmark: Callable[[str], Iterator[Row]]) -> None:
    for row in benchmark(BINARY):
        report(*row)


BENCHMARKS: dict[str, Callable[[], None]] = {
    benchmark.__name__: benchmark
    for benchmark in (first_answer, replay, many_entries, small_cache, miss, confined_miss, burst, replicas, before)
} | {
    benchmark.__name__: partial(report_all, benchmark)
    for benchmark in (*WITH_AN_UPSTREAM, *OF_RECORDINGS, viewer, *STRESSES)
}

if __name__ == "__main__":
    if unknown := set(CHOSEN) - set(BENCHMARKS):
        sys.exit(f"unknown benchmark {unknown.pop()}; there are: {', '.join(BENCHMARKS)}")
    print(subprocess.run([BINARY, "--version"], check=True, capture_output=True, text=True).stdout)
    print("| Work | Measured | Result |\n|---|---|---|")
    for name in CHOSEN or BENCHMARKS:
        BENCHMARKS[name]()
