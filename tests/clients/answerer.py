"""A stand-in for a model. No two of its texts are alike, and it notes each run in the file named by its argument."""

import json
import secrets
import sys
import time

# A held stream opens after 5 s, and gets its first keep-alive event 10 s later.
AFTER_OPENING = 7
AFTER_A_KEEP_ALIVE = 17

call = json.load(sys.stdin.buffer)
request, shape = call["request"], call["shape"]
with open(sys.argv[1], "a", encoding="utf-8") as runs:
    runs.write(json.dumps(request) + "\n")

last = request["messages"][-1]
said = json.dumps(last["content"])
if "Fail late" in said:
    time.sleep(AFTER_OPENING)
    sys.exit(1)
if "Answer late" in said:
    time.sleep(AFTER_A_KEEP_ALIVE)

tag = secrets.token_hex(6)
if shape["skeleton"] != shape["text"]:
    answer = shape["skeleton"]
elif shape["tools"] and last["role"] != "tool":
    tool = shape["tools"][0]
    weather = {"function": {"name": tool["name"], "arguments": {"city": "Paris"}}}
    if tool.get("type") == "custom":
        weather = {"custom": {"name": tool["name"], "input": "Paris"}}
    answer = {"content": f"Let me check {tag}.", "tool_calls": [weather]}
    if "reasoning" in said:
        answer = {"message": answer | {"reasoning_content": "A tool knows."}}
elif last["role"] == "tool":
    answer = {"chunks": [f"Answer {tag}", ": ", last["content"]]}
else:
    answer = {"chunks": [f"Answer {tag}", " about an image" if "data:image/png;base64," in said else " à la carte"]}
json.dump(answer, sys.stdout)
