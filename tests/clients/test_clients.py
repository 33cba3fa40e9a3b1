"""Real clients record, and then replay with no new process."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RECORD = ["--recordings", "recordings"]
REPLAY = [*RECORD, "--mode", "strict"]

each_language = pytest.mark.parametrize(
    ("program", "clients"),
    [([sys.executable, HERE / "python_clients.py"], 9), (["node", HERE / "node_clients.js"], 4)],
    ids=["python", "node"],
)

#: The cases that are tool loops. Every client has the first two.
LOOPS = ["tools", "reasoning", "hosted", "custom", "deferred"]
TEXTS = dict.fromkeys(LOOPS, r"Answer \w{12}: sunny in Paris") | {
    "plain": r"Answer \w{12} à la carte",
    "streamed": r"Answer \w{12} à la carte",
    "image": r"Answer \w{12} about an image",
    "Answer late": r"Answer \w{12} à la carte",
}


def results(semula, flags, program, cases):
    out = semula.directory / "out.json"
    out.unlink(missing_ok=True)
    semula.run(flags, [*program, cases, out])
    return json.loads(out.read_text(encoding="utf-8"))


def as_expected(case, result):
    if case == "structured":
        return result.get("grade") == "good" and result["home"]["city"] == "" and result["others"] == []
    if case == "Fail late":
        # These mark an HTTP error: one that came before the stream opened, or to a client that asked again.
        raised = result["raised"] if isinstance(result, dict) else ""
        return "exit_status" in raised and not re.search(r"Error code: 424|Error: 424|invalid_request_error", raised)
    return isinstance(result, str) and re.fullmatch(TEXTS[case], result)


def count_ours(runs):
    """inspect-ai makes a call of its own, to try out a reasoning model."""
    return sum("hello, world" not in json.dumps(run) for run in runs)


def unexpected(rows):
    return [(client, case, result) for client, case, result in rows if not as_expected(case, result)]


@each_language
def test_each_client_records_and_replays(semula, program, clients):
    recorded = results(semula, RECORD, program, "calls")
    assert unexpected(recorded) == []
    runs = semula.runs()
    cases = Counter(case for _, case, _ in recorded)
    assert [cases[case] for case in ["plain", "streamed", "structured", "image", *LOOPS[:2]]] == [clients] * 6
    # A tool loop has two steps.
    loops = sum(cases[case] for case in LOOPS)
    assert count_ours(runs) == len(recorded) + loops
    second_steps = [run["messages"] for run in runs if run["messages"][-1]["role"] == "tool"]
    # inspect-ai puts a newline between reasoning and text.
    assert [messages[-2]["content"].lstrip()[:12] for messages in second_steps] == ["Let me check"] * loops
    assert sum("web_search" in json.dumps(run["tools"]) for run in runs) == 2 * cases["hosted"] > 0

    assert results(semula, REPLAY, program, "calls") == recorded
    assert semula.runs() == runs


@each_language
def test_an_opened_stream_ends_in_an_answer_or_raises(semula, program, clients):
    rows = results(semula, RECORD, program, "held")
    assert unexpected(rows) == []
    assert len(rows) == count_ours(semula.runs()) == 2 * clients
