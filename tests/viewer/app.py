"""Makes the calls in calls.json. Before each, it leaves the answer in answer.json for the stand-in answerer."""

import json
import os
import urllib.error
import urllib.request
from pathlib import Path

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
for body, answer in json.loads(Path("calls.json").read_text()):
    Path("answer.json").write_text(json.dumps(answer))
    url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    try:
        opener.open(urllib.request.Request(url, json.dumps(body).encode(), headers)).close()
    except urllib.error.HTTPError as error:
        print(error.code, error.read().decode())
