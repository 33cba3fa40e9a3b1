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
# The options of pytest that leave some tests out, and those that run none.
FILTERS = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "stepwise")
DRY_RUNS = ("collectonly", "setuponly", "setupplan")


def run_arguments(config: pytest.Config) -> list[str]:
    options = config.known_args_namespace
    here = config.invocation_params.dir
    beside_ini = config.inipath.parent if config.inipath else here
    store = (
        _path(here, options.semula_store) if options.semula_store else _path(beside_ini, config.getini("semula_store"))
    )
    is_partial = (
        any(getattr(options, name, None) for name in (*FILTERS, *DRY_RUNS))
        or any("::" in target or target.endswith(".py") for target in options.file_or_dir)
        # The ini file's store is for all the tests below it.
        or (not options.semula_store and beside_ini in here.parents)
    )
    in_ini = [*config.getini("semula_args"), *(config.getini("semula_record_args") if options.semula_record else [])]
    given = [
        *_anchored(_without_unused(in_ini) if is_partial else in_ini, beside_ini),
        *_anchored(_split(options.semula_args), here),
    ]
    for word in given:
        name = word.partition("=")[0]
        if name in RESERVED:
            raise pytest.UsageError(f"Take {name} out of semula's arguments: {RESERVED[name]}.")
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
        words.append(f"--semula-args={shlex.join(_without_unused(_split(options.semula_args)))}")
    # Last, so that an option such as --cov does not take a test for its value.
    return [*_program(config), *words, "--semula-record"], targets


def _without_unused(words: Iterable[str]) -> list[str]:
    """For a run of some of the tests, which leaves the others' recordings unused."""
    return [word for word in _joined(words, ("--unused",)) if not word.startswith("--unused=")]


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
