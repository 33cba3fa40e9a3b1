"""From pytest's options to those of `semula run`, and to the command that records."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

import pytest

PATHS = ("--env-file", "--policy", "--report")
RESERVED = {
    "--mode": "--semula-record chooses the mode",
    "--recordings": "--semula-store names the directory",
    "--": "pytest is the command",
}
# The options of pytest that leave tests out.
FILTERS = ("keyword", "markexpr", "deselect", "lf", "stepwise", "collectonly", "setuponly", "setupplan")


def run_arguments(config: pytest.Config) -> list[str]:
    options = config.known_args_namespace
    here = config.invocation_params.dir
    beside_ini = config.inipath.parent if config.inipath else here
    store = (
        _path(here, options.semula_store) if options.semula_store else _path(beside_ini, config.getini("semula_store"))
    )
    given = [
        *_anchored(config.getini("semula_args"), beside_ini),
        *_anchored(config.getini("semula_record_args") if options.semula_record else [], beside_ini),
        *_anchored(_split(options.semula_args), here),
    ]
    for word in given:
        name = word.partition("=")[0]
        if name in RESERVED:
            raise pytest.UsageError(f"Take {name} out of semula's arguments: {RESERVED[name]}.")
    is_partial = any(getattr(options, name, None) for name in FILTERS) or "::" in " ".join(options.file_or_dir)
    if "--unused=prune" in given and is_partial:
        raise pytest.UsageError("--unused prune needs the whole suite: it would delete the other tests' recordings.")
    # Not `strict`, which knows of no test that may miss. With no mode, it records if it has a source.
    mode = [] if options.semula_record else ["--mode=replay"]
    refusals = [] if "--deny-refused" in given else ["--deny-refused"]
    return [f"--recordings={os.path.realpath(store)}", "--record-with=--semula-record", *mode, *refusals, *given]


def record_command(config: pytest.Config) -> tuple[list[str], list[str]]:
    """This run's command line with --semula-record, and apart from it the tests that it names.

    The other options stay, since any of them may shape a prompt.
    """
    options = config.known_args_namespace
    words = _joined(map(str, config.invocation_params.args), ("--semula-args",))
    words = [word for word in words if word not in ("--", "--semula-record") and not word.startswith("--semula-args=")]
    # An unknown option's value passes for a path until conftest.py is read, so the later parse counts.
    targets = [target for target in getattr(config.option, "file_or_dir", None) or [] if target in words]
    for target in targets:
        del words[max(place for place, word in enumerate(words) if word == target)]
    if options.semula_args:
        # A run of one test leaves most recordings unused.
        kept = [
            word for word in _joined(_split(options.semula_args), ("--unused",)) if not word.startswith("--unused=")
        ]
        words.append(f"--semula-args={shlex.join(kept)}")
    # Last, so that an option such as --cov does not take a test for its value.
    return [*_program(config), *words, "--semula-record"], targets


def _program(config: pytest.Config) -> list[str]:
    def short(path: str) -> str:
        name = os.path.basename(path)
        return name if shutil.which(name) == path else path

    started_as = getattr(config, "workerinput", {}).get("mainargv", sys.argv)[0]
    if os.path.basename(started_as) in ("pytest", "py.test"):
        return [short(started_as)]
    return [short(sys.executable), "-m", "pytest"]


def _split(text: str | None) -> list[str]:
    try:
        return shlex.split(text or "")
    except ValueError as error:
        raise pytest.UsageError(f"--semula-args is split as a shell would, and cannot be: {error}.") from None


def _joined(words: Iterable[str], names: tuple[str, ...]) -> list[str]:
    """Writes each of these options as one word with its value."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in names:
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _anchored(words: Iterable[str], base: Path) -> list[str]:
    def anchor(word: str) -> str:
        name, _, value = word.partition("=")
        return f"{name}={_path(base, value)}" if name in PATHS and value else word

    return [anchor(word) for word in _joined(words, (*PATHS, "--unused"))]


def _path(base: Path, path: str) -> str:
    return os.path.join(base, os.path.expanduser(path))
