"""What recording through an upstream adds, and what replaying embeddings costs. Each returns its rows."""

import base64
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from http.client import HTTPConnection
from statistics import median, quantiles

import mock_upstream
import numpy as np
import orjson
from servers import BODY, KEY, Row, Server, semula, semula_run, started

CALLS, WARM_UP = 2000, 100
BATCH, TURNS = 1000, 21


class Caller:
    """One connection that stays open."""

    def __init__(self, server: Server, key: str = KEY) -> None:
        self.connection = HTTPConnection("127.0.0.1", server.port)
        self.headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}

    def post(self, path: str, body: bytes, outcome: str | None) -> tuple[float, bytes]:
        """Returns the milliseconds until the reply's last byte, and the reply."""
        began = time.perf_counter()
        self.connection.request("POST", f"/v1/{path}", body, self.headers)
        reply = self.connection.getresponse()
        content = reply.read()
        took = (time.perf_counter() - began) * 1000
        assert (reply.status, reply.getheader("x-semula-outcome")) == (200, outcome), content[:500]
        return took, content


def provider() -> AbstractContextManager[Server]:
    return started(lambda port: [sys.executable, mock_upstream.__file__, str(port)], {})


def base_url(upstream: Server) -> str:
    return f"http://127.0.0.1:{upstream.port}/v1"


def added_time(work: str, through: Caller, direct: Caller) -> Row:
    turns = [
        (through.post("chat/completions", body, "recorded")[0], direct.post("chat/completions", body, None)[0])
        for body in ((BODY % number).encode() for number in range(WARM_UP + CALLS))
    ]
    ours, its = zip(*turns[WARM_UP:], strict=True)
    figures = f"{median(ours):.2f} ms, 99% within {quantiles(ours, n=100)[-1]:.2f} ms; directly {median(its):.2f} ms"
    return f"a call recorded through an upstream, {work}", figures, f"{median(ours) - median(its):+.2f} ms"


def record_through(binary: str) -> Iterator[Row]:
    with provider() as upstream:
        with semula(binary, UPSTREAM_URL=base_url(upstream)) as server:
            server.configure(mode="record", record_through=True, upstream_max_calls=WARM_UP + CALLS)
            yield added_time("by `serve`", Caller(server), Caller(upstream))
        with tempfile.TemporaryDirectory() as scratch:
            flags = ["--recordings", f"{scratch}/recordings", "--record-through", "--max-misses", str(WARM_UP + CALLS)]
            with semula_run(binary, *flags, UPSTREAM_URL=base_url(upstream)) as (server, token):
                yield added_time("by `run --recordings`", Caller(server, token), Caller(upstream))


def writing_ms(vectors: list[mock_upstream.Vector], encoding: str) -> float:
    began = time.perf_counter()
    mock_upstream.write_embeddings(vectors, encoding)
    return (time.perf_counter() - began) * 1000


def numbers_of(reply: bytes, encoding: str) -> bytes:
    written = [item["embedding"] for item in orjson.loads(reply)["data"]]
    if encoding == "base64":
        return b"".join(map(base64.b64decode, written))
    return np.array(written, dtype=np.float32).tobytes()


def embeddings(binary: str) -> Iterator[Row]:
    """Against orjson, which writes the same reply from float32 arrays in memory, and sends it nowhere."""
    texts = [f"Passage {number:07d}. " + "It says a little about one thing. " * 6 for number in range(BATCH)]
    vectors = [mock_upstream.vector(text) for text in texts]
    bodies = {it: orjson.dumps({"model": "m", "input": texts, "encoding_format": it}) for it in ("float", "base64")}
    with tempfile.TemporaryDirectory() as data_dir:
        with provider() as upstream, semula(binary, data_dir, UPSTREAM_URL=base_url(upstream)) as server:
            server.configure(mode="record", record_through=True)
            Caller(server).post("embeddings", bodies["float"], "recorded")
            server.configure(mode="replay", record_through=False)
        for encoding, body in bodies.items():
            with semula(binary, data_dir) as server:
                caller = Caller(server)
                first, reply = caller.post("embeddings", body, "hit")
                assert numbers_of(reply, encoding) == np.stack(vectors).tobytes()
                turns = [
                    (caller.post("embeddings", body, "hit")[0], writing_ms(vectors, encoding)) for _ in range(TURNS)
                ]
            took, writing = map(median, zip(*turns, strict=True))
            work = f"replay of 1,000 embeddings of 1,536 numbers, as {encoding}: {len(reply) / 1e6:.0f} MB"
            figures = f"{took:.1f} ms, and {first:.1f} ms the first time after a start; orjson {writing:.1f} ms"
            yield work, figures, f"{took / writing:.2f}×"


WITH_AN_UPSTREAM = (record_through, embeddings)
