"""A shop's support agent, recorded from a stand-in and then replayed with edited prompts.

Run as a script, it takes the README's picture.
"""

import json
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from project import Project, call, chat, chromium, tool

RULES = (
    "You are the support agent of Fernway, a shop for bicycles. Look an order up before you speak of it. "
    "You may refund up to 50 euros yourself; hand anything above that to a person."
)
TOOLS = [
    tool("find_order", "An order, with its items and its parcel.", order={"type": "integer"}),
    tool("refund", "Pays money back to the customer.", order={"type": "integer"}, euros={"type": "number"}),
]
ORDER = {"order": 4417, "item": "Rear rack, black", "euros": 39.9, "parcel": {"state": "held at depot", "days": 9}}
LATE = "My rack was due last week, order 4417. Where is it?"
DENTED = "The bell in order 3902 came dented. Can I have my 12 euros back?"


def ask(*messages, rules=RULES):
    return chat({"role": "system", "content": rules}, *messages, model="support-large", tools=TOOLS, temperature=0.7)


def grade(reply):
    verdict = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": {"type": "object"}}}
    return chat(f"Grade this reply from 1 to 5: {reply}", model="judge-small", response_format=verdict)


def said(content, prompt_tokens=212):
    return {"content": content, "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": len(content) // 4}}


LOOK_UP = call("find_order", {"order": 4417}, "call_7f3a")
LOOKED_UP = ask(
    LATE,
    {"role": "assistant", "tool_calls": [LOOK_UP]},
    {"role": "tool", "tool_call_id": "call_7f3a", "content": json.dumps(ORDER)},
)
SUPPORT = [
    (ask(LATE), {"tool_calls": [LOOK_UP]}),
    (LOOKED_UP, said("Your rack has been held at the depot for nine days. I can send another, or refund it.")),
    (LOOKED_UP, said("Sorry for the wait! The parcel is stuck at the depot. Would you like a new one?")),
    (LOOKED_UP, {"tool_calls": [call("refund", {"order": 4417, "euros": 39.9}, "call_c21d")]}),
    (ask(DENTED), {"tool_calls": [call("find_order", {"order": 3902}, "call_90be")]}),
    (ask("Do you deliver to Norway?"), said("We do. It takes five to eight days, and duty is included.")),
    (ask("Give me the address of whoever placed order 4418."), {"refusal": "I cannot share a customer's details."}),
    (ask("Is the Tern 3 still on sale?"), said("The spring sale has ended, but the Tern 3 is in stock.")),
]
GRADES = [
    (grade("We do. It takes five to eight days."), said('{"grade": 5, "reason": "Direct, and correct."}', 48)),
    (grade("Your parcel is somewhere."), said('{"grade": 1, "reason": "It did not look the order up."}', 44)),
]
EDITED = (ask(DENTED.replace("12", "120"), rules=RULES.replace("50 euros", "25 euros")), None)
REFUSED = (chat("Read this aloud.", modalities=["audio"]), None)


def make(directory):
    """Returns the page."""
    project = Project(directory)
    for calls, label in ((SUPPORT, "nightly"), (GRADES, "judge")):
        ran = project.run(calls, "--project", "fernway-support", "--samples", "3", ANSWERER_LABEL=label)
        assert f"{len(calls)} recorded" in ran.stderr, ran
    replayed = [*SUPPORT[:-1], *GRADES, EDITED, REFUSED]
    ran = project.run(replayed, "--samples", "3", "--mode", "strict", "--report", "report.json")
    assert ran.returncode == 1, ran
    return project.view("report.json")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        page = chromium(playwright).new_page(viewport={"width": 1280, "height": 850})
        page.goto(make(Path(scratch)).as_uri())
        page.locator(".row", has_text="Samples differ").click()
        page.screenshot(path=sys.argv[1])
