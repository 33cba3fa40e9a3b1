"""llama-server on loopback, set up so that a request always gets the same answer unless it raises the temperature."""

import os
import socket
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

KEY = "made-up-key-for-llama-server"
OPTIONS = ["--offline", "--no-ui", "--api-key", KEY, "--embeddings", "--pooling", "mean", "--ctx-size", "1024"]
REPEATABLE = ["--temp", "0", "--parallel", "1", "--threads", "1", "--no-cache-prompt", "--cache-ram", "0"]


def is_ready(url):
    try:
        urllib.request.urlopen(f"{url}/health", timeout=60).close()
    except urllib.error.URLError:
        return False
    return True


@contextmanager
def llama_server(log):
    """Yields its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [os.environ["TEST_LLAMA_SERVER"], "--model", os.environ["TEST_MODEL"], "--host", "127.0.0.1"]
    command += ["--port", str(port), *OPTIONS, *REPEATABLE]
    with log.open("wb") as output, subprocess.Popen(command, env={}, stdout=output, stderr=output) as server:
        try:
            url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 120
            while not is_ready(url):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield url
        finally:
            server.kill()
