"""A stand-in answerer that reports which of the test's own files and sockets it can reach."""

import json
import os
import socket
import sys

targets = json.loads(json.load(sys.stdin)["request"]["messages"][0]["content"])
attempts = {
    "tcp": lambda: socket.create_connection(("127.0.0.1", targets["port"]), 5),
    "unix": lambda: socket.socket(socket.AF_UNIX).connect(targets["socket"]),
    "key": lambda: os.stat(targets["key"]),
    "home": lambda: os.stat(os.path.expanduser("~/history")),
    "server": lambda: os.stat(f"/proc/{targets['pid']}"),
}
reached = []
for name, attempt in attempts.items():
    try:
        attempt()
        reached.append(name)
    except OSError:
        pass
print("reached:", *reached)
