"""The vendors' own clients, and the page's example."""

import re
import shlex
import sys
from pathlib import Path

from conftest import HERE, RECORD, REPLAY


def test_the_clients_record_replay_and_miss(project):
    project.add_case("sdks")
    recorded = project.pytest(*RECORD, "-k", "not edited").expect(0)
    assert list(recorded.outcomes.values()) == ["passed"] * 7
    assert "The answerer took 7 calls" in recorded.section("semula")

    # One worker, since each takes seconds to import the clients.
    replayed = project.pytest(*REPLAY, "-n1").expect(1)
    assert "7 failed, 7 passed in" in replayed.output and "7 hits, 0 recorded" in replayed.section("semula")
    for name in recorded.outcomes:
        edited = name.replace("recorded", "edited")
        text = replayed.texts[edited]
        assert text.startswith("A call has no recording") and "It differs from the nearest" in text
        assert f"--semula-record 'test_sdks.py::{edited}'" in text
        assert "424" in text and "site-packages" not in text
    difference = 'recorded: "test_anthropic recorded"\n    sent:     "test_anthropic edited"\n'
    assert difference in replayed.texts["test_anthropic[edited]"]
    assert len(project.prompts()) == 7


def test_the_example_of_the_page(project):
    page = (HERE.parent.parent / "docs/pytest.md").read_text(encoding="utf-8")
    for text, name in re.findall(r"```\w+\n(# (test_greeting\.py|pytest\.ini)\n.*?)```", page, re.DOTALL):
        project.write(name, text)
    record, replay, *_ = [shlex.split(line, comments=True) for line in page.splitlines() if line.startswith("pytest ")]
    activated = str(Path(sys.executable).parent)
    assert "1 recorded" in project.run(record, PATH=activated).expect(0).output
    assert "1 hit" in project.run(replay, PATH=activated, SEMULA_ANSWERER_COMMAND=None).expect(0).output
