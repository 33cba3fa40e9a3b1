"""What a broken answerer, an outage and the largest loads cost. Each returns its rows of docs/benchmarks.md."""

import json
import resource
import socket
import tempfile
import threading
import time
import urllib.error
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from servers import BODY, KEY, Row, Server, semula, semula_run, wait_until

ECHO = json.dumps(["/bin/echo", "An answer."])
# It counts what is only reserved too, such as each thread's stack. A server that passes it aborts.
MEMORY_CAP = 2 << 30


def status_of(server: Server, body: object, key: str = KEY) -> int:
    try:
        server.send("POST", "/v1/chat/completions", body, key)
    except urllib.error.HTTPError as refusal:
        return refusal.code
    return 200


def queue_under_run(binary: str, script: str) -> tuple[Counter[int], int]:
    """Sends 200 calls at once to `semula run`, whose answerer ends with `script`. Returns statuses and runs."""
    with tempfile.TemporaryDirectory() as notes:
        answerer = json.dumps(["/bin/sh", "-c", f"cd {notes}; echo >> runs; {script}"])
        run = semula_run(binary, ANSWERER_COMMAND=answerer, DATA_DIR=f"{notes}/data")
        with run as (server, token), ThreadPoolExecutor(200) as pool:
            statuses = Counter(pool.map(lambda n: status_of(server, json.loads(BODY % n), token), range(200)))
        return statuses, len(Path(notes, "runs").read_text())


def broken(binary: str) -> Iterator[Row]:
    statuses, runs = queue_under_run(binary, "exit 1")
    assert statuses == {424: 200}, statuses
    yield "200 calls to an answerer that always fails", "200 errors", f"{runs} runs"


def outage(binary: str) -> Iterator[Row]:
    script = """
        now=$(date +%s%3N)
        [ $(wc -l < runs) -ge 50 ] && [ ! -e began ] && echo $now > began.$$ && mv began.$$ began
        [ -e began ] && [ $((now - $(cat began))) -lt 2000 ] && exit 1
        echo An answer.
    """
    statuses, runs = queue_under_run(binary, script)
    assert runs == 200 and statuses[424] > 0, (runs, statuses)
    yield "a 2 s outage in a queue of 200", f"{statuses[200]} answered", f"{statuses[424]} failed"


@contextmanager
def watched(binary: str, **settings: str) -> Iterator[tuple[Server, list[int]]]:
    """A server under the cap, and its number of threads every 2 ms."""
    with semula(binary, ANSWERER_COMMAND=ECHO, **settings) as server:
        resource.prlimit(server.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        threads, done = [0], threading.Event()

        def watch() -> None:
            while not done.wait(0.002):
                threads.append(server.status("Threads"))

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield server, threads
        finally:
            done.set()
            watcher.join()


def at_once(binary: str, work: str, bodies: list[bytes], status: int, **settings: str) -> Row:
    with watched(binary, **settings) as (server, threads), ThreadPoolExecutor(len(bodies)) as pool:
        server.configure(answerer=status == 200)
        statuses = Counter(pool.map(lambda body: status_of(server, body), bodies))
        assert statuses == {status: len(bodies)}, statuses
        return work, f"{max(threads)} threads", f"{server.status('VmHWM') / 1024:.0f} MiB"


def request(number: int, messages: int, characters: int) -> bytes:
    message = {"role": "user", "content": ("Some words. " * (characters // 12 + 1))[:characters]}
    return json.dumps({"model": f"m{number}", "messages": [message] * messages}, separators=(",", ":")).encode()


def large_bodies(binary: str) -> Iterator[Row]:
    many = [request(number, 300_000, 5) for number in range(20)]
    yield at_once(binary, "20 bodies of 10 MB, each of 300,000 messages, missed", many, 424)
    yield at_once(binary, "the same, recorded", many, 200)
    yield at_once(binary, "1,000 bodies of 200 kB, recorded", [request(n, 1, 200_000) for n in range(1000)], 200)
    yield at_once(binary, "20 bodies of 32 MiB, missed", [request(n, 1, (32 << 20) - 99) for n in range(20)], 424)
    largest = [request(0, 1, (256 << 20) - 99)] * 2
    yield at_once(binary, "2 bodies of 256 MiB, missed", largest, 424, QUOTA_BODY_BYTES="none")


def connections(binary: str) -> Iterator[Row]:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 20_000), most))
    with watched(binary, MODE="record", QUOTA_PARKED_PER_PROJECT="none") as (server, threads), ExitStack() as sockets:
        for number in range(17_000):
            body = BODY % number
            head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {KEY}"
            connection = sockets.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            connection.sendall(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        wait_until(lambda: server.metric("semula_queue_depth") == 17_000)
        figures = f"{server.metric('semula_held'):,.0f} held, {max(threads)} threads"
        yield "17,000 calls at once", figures, f"{server.status('VmHWM') / 1024:.0f} MiB"


def erasure(binary: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as data_dir, semula(binary, data_dir) as server:
        server.load(100_000)
        size, log = Path(data_dir, "semula.db").stat().st_size, Path(data_dir, "semula.db-wal")
        began = time.perf_counter()
        server.send("DELETE", f"/api/v1/entries/01K{54_321:023d}?version=1")
        # Searching all the while would slow the rewrite. It ends by emptying the write-ahead log.
        wait_until(lambda: log.stat().st_size < 100_000)
        took = time.perf_counter() - began
        stored = b"".join(file.read_bytes() for file in Path(data_dir).iterdir())
        assert b"Question 0054321" not in stored and b"Question 0054322" in stored
        yield "erasing one of 100,000 entries", f"a database of {size / 1e6:.0f} MB", f"{took:.1f} s"


STRESSES = (broken, outage, large_bodies, connections, erasure)
