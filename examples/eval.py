#!/usr/bin/env python3
"""A small eval: a text call, a tool loop and a structured call.

Like any OpenAI client it reads OPENAI_BASE_URL and OPENAI_API_KEY, which
`semula run` sets. It needs only the standard library.
"""

import json
import os
import sys
import urllib.error
import urllib.request
from typing import Any

Json = dict[str, Any]

TRACK_ORDER = {
    "type": "function",
    "function": {
        "name": "track_order",
        "description": "Says where an order is.",
        "parameters": {
            "type": "object",
            "properties": {"order": {"type": "integer", "minimum": 1}},
            "required": ["order"],
        },
    },
}

REVIEW = {
    "type": "object",
    "properties": {
        "sentiment": {"enum": ["positive", "neutral", "negative"]},
        "stars": {"type": "integer", "minimum": 1, "maximum": 5},
    },
    "required": ["sentiment", "stars"],
    "additionalProperties": False,
}


class EvalError(Exception):
    """A call that failed, or a reply of the wrong kind."""


def chat(messages: list[Json], **options: object) -> Json:
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"].rstrip("/") + "/chat/completions",
        data=json.dumps({"model": "example", "messages": messages, **options}).encode(),
        headers={
            "Content-Type": "application/json",
            "Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', 'none')}",
        },
    )
    # The server is local, so a proxy must not get the call.
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(request) as reply:
            message: Json = json.load(reply)["choices"][0]["message"]
    except urllib.error.HTTPError as error:
        raise EvalError(f"HTTP {error.code}: {error.read().decode(errors='replace')}") from None
    except OSError as error:
        raise EvalError(f"the server cannot be reached: {error}") from None
    return message


def text_of(message: Json) -> str:
    if not message["content"]:
        raise EvalError("the reply has no text")
    return str(message["content"])


def text_call() -> str:
    return text_of(chat([{"role": "user", "content": "Greet a new customer."}]))


def tool_loop() -> str:
    messages: list[Json] = [{"role": "user", "content": "Where is order 1?"}]
    reply = chat(messages, tools=[TRACK_ORDER])
    if not reply.get("tool_calls"):
        raise EvalError("the reply calls no tool")
    messages.append(reply)
    for call in reply["tool_calls"]:
        order = json.loads(call["function"]["arguments"])["order"]
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": f"Order {order} is in transit."})
    return text_of(chat(messages, tools=[TRACK_ORDER]))


def structured_call() -> str:
    reply = chat(
        [{"role": "user", "content": "Rate this review: 'Fast delivery, lovely teapot.'"}],
        response_format={"type": "json_schema", "json_schema": {"name": "review", "schema": REVIEW}},
    )
    review = json.loads(text_of(reply))
    if review["sentiment"] != "positive":
        raise EvalError(f"a happy review was rated {review['sentiment']}")
    return json.dumps(review)


def main() -> int:
    if not os.environ.get("OPENAI_BASE_URL"):
        print("OPENAI_BASE_URL is not set. Try: semula run -- python3 examples/eval.py", file=sys.stderr)
        return 2
    cases = {"text call": text_call, "tool loop": tool_loop, "structured call": structured_call}
    passed = 0
    for name, case in cases.items():
        try:
            print(f"pass  {name:<16} {case()}", flush=True)
            passed += 1
        except EvalError as error:
            print(f"FAIL  {name:<16} {error}", flush=True)
    print(f"{passed} of {len(cases)} passed")
    return 0 if passed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
