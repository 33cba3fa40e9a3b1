"""What a long conversation costs to keep and to move. See docs/benchmarks.md."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

from servers import KEY, Row, Server, semula, semula_run

TURNS = 500
#: The bytes of a turn's question and answer.
SHAPES = ((3900, 100), (2000, 2000))


def talk(server: Server, key: str, question_bytes: int) -> int:
    """Returns the length of the conversation's distinct text."""
    random, messages = Random(1), []
    for _ in range(TURNS):
        words = (random.randbytes(3).hex() for _ in range(question_bytes))
        messages.append({"role": "user", "content": " ".join(words)[:question_bytes]})
        reply = json.loads(server.send("POST", "/v1/chat/completions", {"model": "m", "messages": messages}, key))
        messages.append({"role": "assistant", "content": reply["choices"][0]["message"]["content"]})
    return sum(len(message["content"]) for message in messages)


def answerer(answer_bytes: int) -> str:
    return json.dumps(["/bin/sh", "-c", f"cat >/dev/null; head -c {answer_bytes * 3 // 4} /dev/urandom | base64 -w0"])


def sizes(directory: Path) -> tuple[int, int]:
    """Of its files' contents, and of the blocks that they take."""
    found = [path.stat() for path in directory.rglob("*")]
    return sum(it.st_size for it in found), sum(it.st_blocks * 512 for it in found)


def command(binary: str, server: Server | None, *arguments: str) -> tuple[float, float]:
    """Its seconds, and its peak in megabytes. A direct child would start with this script's own peak."""
    env = {"PATH": os.environ["PATH"]}
    if server:
        env |= {"SEMULA_URL": f"http://127.0.0.1:{server.port}", "SEMULA_API_KEY": KEY}
    started = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", binary, *arguments], env=env, check=True, capture_output=True)
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1000


def moved(binary: str, data: Path, scratch: Path) -> Iterator[Row]:
    for label in ("2", "1"):
        bundle = str(scratch / f"export-{label}")
        export = ("export", "default", "--dir", bundle, "--format", label)
        for arguments, data_dir in ((export, str(data)), (("import", bundle), None)):
            with semula(binary, data_dir) as server:
                took, peak = command(binary, server, *arguments)
                figures = f"{took:.1f} s; the server {server.peak_megabytes():.0f} MB, the command {peak:.0f} MB"
                result = f"{server.peak_megabytes() + peak:.0f} MB"
                yield f"its {arguments[0]} as `semula/{label}` ({sizes(Path(bundle))[0] / 1e6:.0f} MB)", figures, result


def conversation(binary: str) -> Iterator[Row]:
    for shape, (question_bytes, answer_bytes) in enumerate(SHAPES):
        work = f"{TURNS} turns of {question_bytes:,} + {answer_bytes:,} bytes"
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            bundle, data = scratch / "recordings", scratch / "data"
            flags = ("--recordings", str(bundle), "--max-misses", str(TURNS))
            with semula_run(binary, *flags, ANSWERER_COMMAND=answerer(answer_bytes)) as (server, token):
                text = talk(server, token, question_bytes)
            content, blocks = sizes(bundle)
            figures = f"{content / 1e6:.1f} MB, in blocks {blocks / 1e6:.1f} MB; the text {text / 1e6:.1f} MB"
            yield f"{work}, on disk", figures, f"{content / text:.1f}×, in blocks {blocks / text:.1f}×"

            with semula(binary, str(data), ANSWERER_COMMAND=answerer(answer_bytes)) as server:
                server.configure(answerer=True)
                text = talk(server, KEY, question_bytes)
            content = sizes(data)[0]
            yield f"{work}, in SQLite", f"{content / 1e6:.1f} MB", f"{content / text:.1f}×"
            if shape == 0:
                took, peak = command(binary, None, "run", "--recordings", str(bundle), "--", "true")
                yield "a run that loads it", f"{peak:.0f} MB", f"{took:.1f} s"
                yield from moved(binary, data, scratch)


def large_export(binary: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        data = Path(name) / "data"
        with semula(binary, str(data)) as server:
            server.load(100_000)
        with semula(binary, str(data)) as server:
            took, peak = command(binary, server, "export", "default", "--dir", f"{name}/bundle")
            figures = f"{took:.1f} s; the server {server.peak_megabytes():.0f} MB, the command {peak:.0f} MB"
            work = f"an export of 100,000 entries ({sizes(Path(name) / 'bundle')[0] / 1e6:.0f} MB)"
            yield work, figures, f"{server.peak_megabytes() + peak:.0f} MB"
        with semula(binary) as server:
            took, peak = command(binary, server, "import", f"{name}/bundle")
            figures = f"{took:.1f} s; the server {server.peak_megabytes():.0f} MB, the command {peak:.0f} MB"
            yield "its import", figures, f"{server.peak_megabytes() + peak:.0f} MB"


OF_RECORDINGS = (conversation, large_export)
