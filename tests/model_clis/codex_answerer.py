"""A stand-in for codex's model: it calls a custom tool, then a tool in a namespace, and then quotes their results."""

import json
import secrets
import sys

PATCH = "*** Begin Patch\n*** Add File: hello.txt\n+Hello\n*** End Patch"
SCRIPT = f"await tools.apply_patch({json.dumps(PATCH)}); text(await tools.exec_command({{cmd: 'cat hello.txt'}}))"
CALLS = [
    {"custom": {"name": "exec", "input": SCRIPT}},
    {"function": {"name": "sleep", "namespace": "clock", "arguments": {"duration_ms": 1}}},
]

results = [message["content"] for message in json.load(sys.stdin)["request"]["messages"] if message["role"] == "tool"]
if len(results) < len(CALLS):
    json.dump({"tool_calls": [CALLS[len(results)]]}, sys.stdout)
else:
    json.dump({"content": f"Done {secrets.token_hex(6)}: {json.dumps(results)}"}, sys.stdout)
