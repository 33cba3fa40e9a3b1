"""A client that, unlike the SDKs, takes no time to import. As they do, it keeps the address that it first saw."""

import contextlib
import json
import os
import urllib.request

URL, KEY = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]


def ask(prompt, url=URL, key=KEY, **fields):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": prompt}], **fields})
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(f"{url}/chat/completions", body.encode(), headers)) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


def swallow(prompt, **fields):
    with contextlib.suppress(OSError):
        ask(prompt, **fields)


def same_as_last_time(name, answer):
    """Whether an earlier run, if there was one, got this answer."""
    with open(f"{name}.answer", "a+") as file:
        file.seek(0)
        earlier = file.read()
        file.write("" if earlier else repr(answer))
    return earlier in ("", repr(answer))
