"""A provider that answers at once, on the port named. Its own time is small beside what is measured."""

import base64
import socket
import sys
import threading
import zlib
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from servers import ANSWER

DIMENSIONS = 1536
USAGE = {"prompt_tokens": 250, "completion_tokens": 50, "total_tokens": 300}
CHOICE = {"index": 0, "message": {"role": "assistant", "content": ANSWER % 0}, "finish_reason": "stop"}
COMPLETION = orjson.dumps({"id": "c", "object": "chat.completion", "model": "m", "choices": [CHOICE], "usage": USAGE})
Vector = NDArray[np.float32]


def vector(text: str) -> Vector:
    """Of length 1 and with all its digits, as a real embedding is."""
    numbers = np.random.default_rng(zlib.crc32(text.encode())).standard_normal(DIMENSIONS)
    return np.asarray(numbers / np.linalg.norm(numbers), dtype=np.float32)


def write_embeddings(vectors: list[Vector], encoding: str) -> bytes:
    written: list[Any] = [base64.b64encode(it.data).decode() for it in vectors] if encoding == "base64" else vectors
    data = [{"object": "embedding", "index": index, "embedding": it} for index, it in enumerate(written)]
    usage = {"prompt_tokens": len(data), "total_tokens": len(data)}
    reply = {"object": "list", "data": data, "model": "m", "usage": usage}
    return orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)


def answer(request_line: bytes, body: bytes) -> bytes:
    if b"/embeddings" not in request_line:
        return COMPLETION
    request = orjson.loads(body)
    return write_embeddings([vector(text) for text in request["input"]], request.get("encoding_format", "float"))


def serve(connection: socket.socket) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with connection, connection.makefile("rb") as stream:
        while request_line := stream.readline():
            headers = dict(line.lower().split(b":", 1) for line in iter(stream.readline, b"\r\n"))
            reply = answer(request_line, stream.read(int(headers[b"content-length"])))
            head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(reply)
            connection.sendall(head + reply)


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()
