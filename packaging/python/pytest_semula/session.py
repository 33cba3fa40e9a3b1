"""The beginning of a pytest session that has a store."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import pytest

from . import Semula
from .admin import Project
from .arguments import run_arguments
from .environment import Environment, changes_to
from .ledger import Ledger
from .owner import Owner
from .plugin import ADDRESS
from .server import NO_RECORDINGS, NO_SUCH_COMMAND, Server
from .watcher import Watcher

NEEDS_SOURCE = (
    "--semula-record needs something to answer the calls. Set SEMULA_ANSWERER_COMMAND, or add "
    "--semula-args='--env-file FILE', or set SEMULA_UPSTREAM_URL and add --semula-args=--record-through."
)


@dataclass(repr=False)
class Link:
    """What a process needs to use the session's server."""

    project_url: str
    key: str
    changes: dict[str, str | None]
    ledger: str


def begin(config: pytest.Config) -> None:
    """Starts the server, in the only process or in xdist's controller."""
    arguments = run_arguments(config)
    scratch = Path(tempfile.mkdtemp(prefix="pytest-semula-"))
    config.add_cleanup(lambda: shutil.rmtree(scratch, ignore_errors=True))
    report = next((word.partition("=")[2] for word in arguments if word.startswith("--report=")), None)
    if report is None:
        report = str(scratch / "report.json")
        arguments.insert(0, f"--report={report}")
    server = Server(arguments, scratch / "log")
    config.add_cleanup(server.stop)

    records = config.known_args_namespace.semula_record
    given = server.wait_for_environment()
    if given is None:
        server.stop()
        advice = ""
        if server.status == NO_RECORDINGS:
            advice = NEEDS_SOURCE if records else "To make the store, add --semula-record."
        elif server.status == NO_SUCH_COMMAND:
            advice = "Give semula only options of `semula run`: it took that word for its command."
        raise pytest.UsageError(f"semula did not start.\n{server.output()}\n{advice}".strip())
    link = Link(given["OPENAI_BASE_URL"], given["SEMULA_API_KEY"], changes_to(given), str(scratch / "ledger"))
    if records and Project(link.project_url, link.key).only_replays():
        raise pytest.UsageError(NEEDS_SOURCE)

    ledger = _watch(config, link, "main")
    owner = Owner(config, server, json.dumps(asdict(link)), ledger, Path(report), scratch)
    config.pluginmanager.register(owner, "semula-owner")
    config.add_cleanup(owner.clean_up)


def join(config: pytest.Config, link: str) -> None:
    """Uses the controller's server, in a worker of xdist."""
    _watch(config, Link(**json.loads(link)), f"worker-{os.getpid()}")


def _watch(config: pytest.Config, link: Link, scope: str) -> Ledger:
    scope_url = f"{link.project_url}/scopes/{scope}"
    environment = Environment(link.changes, link.project_url, scope_url)
    config.add_cleanup(environment.restore)
    environment.apply()
    ledger = Ledger(Path(link.ledger))
    config.add_cleanup(ledger.close)
    config.stash[ADDRESS] = Semula(scope_url, link.key)
    watcher = Watcher(config, Project(link.project_url, link.key), link.key, scope, environment, ledger)
    config.pluginmanager.register(watcher, "semula-watcher")
    return ledger
