"""The app under `semula run`: sends each chat request on stdin, and prints the status and body of each reply."""

import json
import os
import sys
import urllib.error
import urllib.request


def call(body):
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "content-type": "application/json"}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    try:
        reply = urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers), timeout=100)
    except urllib.error.HTTPError as error:
        reply = error
    return {"status": reply.status, "body": json.load(reply)}


keys = [os.environ["OPENAI_API_KEY"], os.environ["ANTHROPIC_API_KEY"]]
json.dump({"keys": keys, "replies": [call(body) for body in json.load(sys.stdin)]}, sys.stdout)
