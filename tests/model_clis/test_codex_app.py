"""The real codex as the app, with the tools that it gives its default model."""

import json
import re
import sys

from conftest import HERE

#: A shell puts the run's address in the settings of a provider.
CODEX = """codex exec --skip-git-repo-check --sandbox workspace-write -c analytics.enabled=false \
    -c model_provider=semula -c model_providers.semula.name=semula \
    -c model_providers.semula.base_url="$OPENAI_BASE_URL" -c model_providers.semula.env_key=OPENAI_API_KEY \
    'Write hello.txt'"""

#: What differs between two runs: directories, the shell, the date and zone, and a tool run's id and time.
TOLERANCE = {
    "scrub": ["paths"],
    "scrub_patterns": [
        "(?s)<environment_context>.*?</environment_context>",
        r"Wall time:? [\d.]+ seconds",
        r'"(chunk_id|wall_time_seconds)":[^,]+',
    ],
}


def codex(user, name, *flags, status=0):
    """Runs it in a home and a directory of that name, and returns its last message."""
    home = user.directory / name
    (home / "work").mkdir(parents=True)
    user.environment["HOME"] = str(home)
    run = ["run", "--recordings", "recordings", "--deny-refused", *flags]
    return user.semula(*run, "--", "sh", "-c", f"cd {name}/work && {CODEX}", status=status)


def test_codex_calls_a_custom_and_a_namespaced_tool_and_does_so_again_on_replay(user):
    user.environment["SEMULA_ANSWERER_COMMAND"] = json.dumps([sys.executable, "-IS", str(HERE / "codex_answerer.py")])
    recorded = codex(user, "first")
    assert re.fullmatch(r"Done \w{12}: .*Hello.*Sleep completed.*\n", recorded)
    assert "0 hits, 3 recorded, 0 failed." in user.stderr

    del user.environment["SEMULA_ANSWERER_COMMAND"]
    codex(user, "second", "--mode", "strict", status=1)
    assert "differs from entry" in user.stderr

    file = user.directory / "recordings/semula.json"
    bundle = json.loads(file.read_text())
    bundle["project"]["settings"] |= TOLERANCE
    file.write_text(json.dumps(bundle))
    user.environment["TZ"] = "Pacific/Kiritimati"
    assert codex(user, "third", "--mode", "strict") == recorded
    assert "3 hits, 0 recorded, 0 failed." in user.stderr
    assert [(user.directory / name / "work/hello.txt").read_text() for name in ["first", "third"]] == ["Hello\n"] * 2
