"""Recordings and a report with every field that they can have. `text(name)` gives what stands in each."""

import base64
import json
import struct

from project import call, chat, tool, ulid, user

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def data_url(media_type, text):
    return f"data:{media_type};base64,{base64.b64encode(text.encode()).decode()}"


def image(url, **fields):
    return {"type": "image_url", "image_url": {"url": url, **fields}}


def request(text, address):
    parts = [
        {"type": "text", "text": text("part")},
        image(address + text("address"), detail=text("detail")),
        image(f"data:image/png;base64,{PIXEL}"),
        image(data_url("image/svg+xml", text("svg"))),
        image(data_url("image/png", text(None))),
        {"type": "file", "file": {"filename": text("filename"), "file_data": data_url("text/html", text("file"))}},
        {"type": "file", "file": {"filename": text("pdf"), "file_data": "data:application/pdf;base64,JVBERv//"}},
        {"type": text("block type"), text("block key"): text("block value")},
    ]
    calls = [
        call(text("call name"), {text("argument key"): text("argument")}, text("call id")),
        {"id": "c2", "type": "custom", "custom": {"name": "patch", "input": text("custom input")}},
    ]
    tools = [
        tool(text("tool"), text("description"), **{text("property"): {"type": "string"}}),
        tool("run"),
        {"type": "custom", "custom": {"name": "patch", "description": text("custom description")}},
        {"type": "namespace", "namespace": {"name": text("namespace"), "tools": [tool(text("inner tool"))]}},
        {"type": "web_search", "user_location": {"city": text("hosted")}},
    ]
    return chat(
        {"role": "system", "content": text("system")},
        {"role": "developer", "content": text("developer")},
        user(parts) | {"name": text("speaker"), text("extra key"): text("extra")},
        {"role": "assistant", "tool_calls": calls, "reasoning_content": text("echoed reasoning")},
        {"role": "tool", "tool_call_id": text("call id"), "content": text("result")},
        {"role": "tool", "tool_call_id": "c2", "content": json.dumps({text("result key"): 1})},
        user(text("question")),
        model=text("model"),
        tools=tools,
        stop=[text("stop")],
        logprobs=True,
    )


def answers(text, address):
    source = {name: text(f"source {name}") for name in ("kind", "label", "model", "confinement")}
    citation = {"url": address + text("citation"), "title": text("title"), "start_index": 0, "end_index": 1}
    message = {
        "content": text("content"),
        "reasoning": text("reasoning"),
        "reasoning_content": text("other reasoning"),
        "reasoning_details": [{"type": "reasoning.encrypted", "data": text("signature")}],
        "annotations": [{"type": "url_citation", "url_citation": citation}],
    }
    logprobs = {"content": [{"token": text("token"), "logprob": -0.5}]}
    usage = {"prompt_tokens": 7001, "completion_tokens": 7002}
    signed = call("run", {"code": text("code")}, text("answer call id")) | {"extra_content": {"a": text("thought")}}
    return [
        {"message": message, "usage": usage, "logprobs": logprobs, "source": source | {"seconds": 1.25}},
        {"tool_calls": [signed], "valid": False},
        {"refusal": text("refusal")},
        {"chunks": [text("chunk"), "{{now}}"], "finish_reason": "length"},
        {"content": "{{uuid}}", "templates": False, "spare": True, "sample": 7},
    ]


def plant(project, text, address):
    """Returns the page. Its rows are two misses, a refused call, two entries and an alias."""
    asked = request(text, address)
    vector = base64.b64encode(struct.pack("<2f", 0.6, -0.8)).decode()
    embedding = chat({"role": "input", "content": text("input")}), {"embeddings": [vector]}
    settings = {"scrub": [], "models": [text("setting")], text("unknown setting"): 1}
    project.plant((asked, *answers(text, address)), embedding, name=text("project"), settings=settings)
    file = f"recordings/entries/{ulid(0)}.json"
    project.write(file, json.loads((project.directory / file).read_text()) | {"pinned": True, "selection": "cycle"})
    alias = {"id": ulid(9), "entry_id": ulid(0), "request": chat(text("alias"))}
    project.write(f"recordings/aliases/{ulid(9)}.json", alias)

    nearest = {"entry_id": ulid(0), "score": 0.5, "differs_at": text("differs at")}
    misses = [
        {"id": text("miss id"), "request": request(lambda _: text("miss"), address), "nearest": nearest},
        {"id": "__proto__", "request": {text("unreadable key"): text("unreadable")}, "nearest": None},
    ]
    refused = {name: text(f"error {name}") for name in ("path", "code", "field", "reason")} | {"calls": 1}
    name = text("report").replace("/", "")[:200] + ".json"
    return project.view(project.report(name=name, misses=misses, refused=[refused]))


def read_all(page):
    """Opens each row and everything in it, and returns all the text that was to be seen."""
    seen = []
    page.keyboard.press("e")
    for _ in range(6):
        seen.append(page.inner_text("#app"))
        page.keyboard.press("j")
    page.keyboard.press("?")
    seen.append(page.inner_text("#about"))
    page.keyboard.press("Escape")
    return "\n".join(seen)
