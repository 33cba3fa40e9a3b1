"""The plugin's own requests to the server."""

from __future__ import annotations

import json

# Proxies, and the libraries that block or mock a test's network, all work above this class.
from _socket import socket
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]
TIMEOUT_SECONDS = 60


class AdminError(Exception):
    pass


class Project:
    def __init__(self, url: str, key: str) -> None:
        parts = urlsplit(url)
        self._address = (parts.hostname, parts.port)
        self._path = f"/api{parts.path}"
        self._headers = f"Host: {parts.netloc}\r\nAuthorization: Bearer {key}\r\nContent-Length: 0\r\n"

    def reset(self, scope: str) -> Json:
        return self._request("POST", f"/scopes/{scope}/reset")

    def only_replays(self) -> bool:
        try:
            return bool(self._request("GET", "")["mode"] == "replay")
        except AdminError:
            # Under `--role app` the key may not ask. Each miss then says so itself.
            return False

    def _request(self, method: str, path: str) -> Json:
        connection = socket()
        try:
            connection.settimeout(TIMEOUT_SECONDS)
            connection.connect(self._address)
            # A reply in HTTP/1.0 comes in no chunks, and ends with the connection.
            connection.sendall(f"{method} {self._path}{path} HTTP/1.0\r\n{self._headers}\r\n".encode())
            head, _, body = b"".join(iter(lambda: connection.recv(65536), b"")).partition(b"\r\n\r\n")
            reply: Json = json.loads(body)
        except (OSError, ValueError) as error:
            raise AdminError(str(error)) from None
        finally:
            connection.close()
        if head.split()[1] != b"200":
            raise AdminError(reply["error"]["message"])
        return reply
