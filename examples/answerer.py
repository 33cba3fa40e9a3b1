#!/usr/bin/env python3
"""A stand-in answerer. It is no model: it fills in the form that semula hands it.

semula starts it afresh for each call, with one JSON object on stdin, and takes
its stdout as the answer. See docs/answerers.md.
"""

import json
import sys
from typing import Any

Json = dict[str, Any]


def text_of(message: Json) -> str:
    content = message["content"]
    if isinstance(content, str):
        return content
    return " ".join(part.get("text", f"[{part['type']}]") for part in content)


def answer(request: Json, shape: Json) -> Json:
    last = request["messages"][-1]
    skeleton: Json = shape["skeleton"]
    choice = request["params"].get("tool_choice", "auto")
    if shape["tools"] and choice == "auto" and last["role"] != "tool":
        # Tools are on offer and none has just run, so call the first.
        first_call: Json = shape["tools"][0]["skeleton"]
        return first_call
    if skeleton != shape["text"]:
        # The request forces a tool or asks for JSON: the skeleton already fits.
        return skeleton
    speaker = "The tool said" if last["role"] == "tool" else "You said"
    return {"content": f"I am a stand-in, not a model. {speaker}: {text_of(last)[:200]}"}


def main() -> None:
    call = json.load(sys.stdin.buffer)
    json.dump(answer(call["request"], call["shape"]), sys.stdout)


if __name__ == "__main__":
    main()
