"""The files and the `semula run` lines of docs/recording.md, as they are written there."""

import re
import shlex
from pathlib import Path

from inspect_ai.log import read_eval_log

HERE = Path(__file__).parent
GUIDE = (HERE.parent.parent / "docs/recording.md").read_text(encoding="utf-8")


def follow(semula, file):
    """Saves the guide's file, and returns its first two commands for it: to record, and to replay."""
    [code] = re.findall(rf"```\w+\n((?:#|//) {re.escape(file)}\n.*?)```", GUIDE, re.DOTALL)
    (semula.directory / file).write_text(code, encoding="utf-8")
    record, replay, *_ = [
        shlex.split(line) for line in GUIDE.splitlines() if line.startswith("semula run") and file in line
    ]
    assert "strict" in replay
    return record, replay


def test_epochs_get_independent_answers_and_the_same_on_replay(semula):
    def answers(command):
        semula.execute(command)
        [log] = (semula.directory / "logs").glob("*.eval")
        samples = read_eval_log(log).samples
        log.unlink()
        return {(sample.id, sample.output.completion) for sample in samples}

    record, replay = follow(semula, "quiz.py")
    recorded = answers(record)
    assert len({text for _, text in recorded}) == len(semula.runs()) == 6
    assert answers(replay) == recorded
    assert len(semula.runs()) == 6


def test_nodes_test_runner_records_and_replays(semula):
    (semula.directory / "node_modules").symlink_to(HERE / "node_modules")
    for command in follow(semula, "greeting.test.mjs"):
        semula.execute(command)
        assert len(semula.runs()) == 1
