"""A stand-in for a model. No two of its answers are alike, and it notes each prompt in the file of its argument."""

import json
import secrets
import signal
import sys

prompt = json.dumps(json.load(sys.stdin.buffer)["request"]["messages"][-1]["content"])
with open(sys.argv[1], "a") as notes:
    notes.write(prompt + "\n")
if "Fail" in prompt:
    sys.exit(1)
if "Hang" in prompt:
    signal.pause()
json.dump({"content": f"Answer {secrets.token_hex(6)}"}, sys.stdout)
