"""Sends every captured request, plain and streamed, and holds OpenAI replies against OpenAI's own description.

semula run -- python captured.py DATA    where DATA has requests/*.json and openai/openapi.json
"""

import json
import os
import sys
import urllib.error
import urllib.request
from collections import Counter
from pathlib import Path

from jsonschema import Draft202012Validator

DATA = Path(sys.argv[1])
BASE = os.environ["OPENAI_BASE_URL"].rstrip("/")
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def with_nullable(node):
    """The description still has OpenAPI 3.0's `nullable`, which JSON Schema does not know."""
    if isinstance(node, list):
        return [with_nullable(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: with_nullable(value) for key, value in node.items()}
    return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node


COMPONENTS = with_nullable(json.loads((DATA / "openai/openapi.json").read_bytes())["components"])
EVENTS = {}
for branch in COMPONENTS["schemas"]["ResponseStreamEvent"]["anyOf"]:
    event_name = branch["$ref"].rsplit("/", 1)[1]
    EVENTS[COMPONENTS["schemas"][event_name]["properties"]["type"]["enum"][0]] = event_name
validated = Counter()


def validate(value, name):
    Draft202012Validator({"$ref": f"#/components/schemas/{name}", "components": COMPONENTS}).validate(value)
    validated[name] += 1


def post(path, body):
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    request = urllib.request.Request(BASE + path.removeprefix("/v1"), json.dumps(body).encode(), headers)
    try:
        with DIRECT.open(request) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def events(text):
    lines = [line.removeprefix("data: ") for line in text.split("\n") if line.startswith("data: ")]
    return [json.loads(line) for line in lines if line != "[DONE]"]


def check_stream(path, text):
    assert events(text), text
    for event in events(text):
        if path == "/v1/responses":
            validate(event, EVENTS[event["type"]])
        elif path == "/v1/chat/completions":
            validate(event, "ErrorResponse" if "error" in event else "CreateChatCompletionStreamResponse")


def has_foreign_id(body):
    items = body["input"] if isinstance(body.get("input"), list) else []
    return "previous_response_id" in body or any(item.get("type") == "item_reference" for item in items)


served = refused = 0
for file in sorted((DATA / "requests").glob("*.json")):
    captured = json.loads(file.read_bytes())
    path, body = captured["path"], captured["body"]
    status, text = post(path, {**body, "stream": False})
    if has_foreign_id(body):
        assert status == 400 and "did not issue" in text, (file.name, text)
        validate(json.loads(text), "ErrorResponse")
        refused += 1
        continue
    assert status == 200, (file.name, text)
    if path != "/v1/messages":
        validate(json.loads(text), "Response" if path == "/v1/responses" else "CreateChatCompletionResponse")
    status, text = post(path, {**body, "stream": True})
    assert status == 200, (file.name, text)
    check_stream(path, text)
    served += 1

status, text = post("/v1/responses", {"model": "m", "input": "Fail late", "stream": True})
assert status == 200 and events(text)[-1]["type"] == "error", text
check_stream("/v1/responses", text)

assert served > 0
print(f"{served} requests served, {refused} refused for an id that this server never issued")
print(f"{validated.total()} replies and events of {len(validated)} kinds fit the description")
