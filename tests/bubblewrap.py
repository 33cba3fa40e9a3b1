"""Runs examples/bubblewrap.env through a real server, as a user who is not root.

The same stand-in runs without bubblewrap too, to show that each thing it is denied was there to be reached.
"""

import contextlib
import json
import os
import pathlib
import re
import shutil
import socket
import subprocess
import tempfile
import urllib.request

USER = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
RECIPE = pathlib.Path("examples/bubblewrap.env").read_text()
SCRIPT = "/opt/answerers/answerer.py"
PLAIN = f"""SEMULA_ANSWERER_COMMAND='["/usr/bin/python3", "-IS", "{SCRIPT}"]'"""
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def send(method, url, key, body):
    headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers, method=method)
    with HTTP.open(request, timeout=60) as response:
        return json.load(response)


def answer(settings, script):
    with contextlib.ExitStack() as stack:
        home = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        shutil.copy("target/debug/semula", home)
        shutil.copy(script, home / "script.py")
        (home / "settings").write_text(settings.replace(SCRIPT, str(home / "script.py")))
        (home / "history").touch()
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(home / "socket"))
        listener.listen()
        for path in [home, *home.iterdir()] if USER else []:
            os.chown(path, USER["user"], USER["group"])

        command = ["./semula", "serve", "--port", "0", "--env-file", "settings"]
        environment = {"PATH": "/usr/bin:/bin", "HOME": str(home), "USER": "tester"}
        server = subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.PIPE, text=True, **USER)
        stack.enter_context(server)
        stack.callback(server.terminate)
        first_line = server.stderr.readline()
        listening = re.search(r"listening address=127\.0\.0\.1:(\d+)", first_line)
        assert listening, f"a warning or an error: {first_line}"

        port, key_file = int(listening[1]), home / ".semula/operator.key"
        url, key = f"http://127.0.0.1:{port}", key_file.read_text().strip()
        send("PATCH", f"{url}/api/v1/projects/default", key, {"settings": {"answerer": True, "fail_fast": True}})
        targets = {"port": port, "socket": str(home / "socket"), "key": str(key_file), "pid": server.pid}
        call = {"model": "m", "messages": [{"role": "user", "content": json.dumps(targets)}]}
        return send("POST", f"{url}/v1/chat/completions", key, call)["choices"][0]["message"]["content"]


for settings, expected in [(PLAIN, "reached: tcp unix key home server"), (RECIPE, "reached:")]:
    found = answer(settings, "tests/stand_ins/reach.py")
    assert found == expected, found
assert answer(RECIPE, "examples/answerer.py")
print("bubblewrap: the example answers, and reaches none of five things that it reaches unconfined")
