"""A mock of a provider's embeddings, which gives each input a vector of its own."""

import base64
import json
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def vector(item):
    """Of a text or a list of tokens. Its numbers are exact as float32."""
    return [byte / 256 for byte in zlib.crc32(json.dumps(item).encode()).to_bytes(4)]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.inputs += request["input"]
        vectors = map(vector, request["input"])
        if request.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack("<4f", *numbers)).decode() for numbers in vectors]
        data = [{"object": "embedding", "index": index, "embedding": it} for index, it in enumerate(vectors)]
        reply = json.dumps({"object": "list", "model": request["model"], "data": data}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


class Embedder(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        #: All that it was asked to embed.
        self.inputs = []
        threading.Thread(target=self.serve_forever, daemon=True).start()
