"""The hooks of the process that started the server: it shares it with xdist's workers, ends it, and sums up."""

from __future__ import annotations

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import pytest

from .ledger import Ledger
from .plugin import WORKER_VARIABLE
from .server import Server
from .troubles import troubles_in

UNSEEN = "In no test's scope, as when a worker crashes, or a client has a URL or a scope of its own:"


class Owner:
    def __init__(
        self, config: pytest.Config, server: Server, link: str, ledger: Ledger, report: Path, scratch: Path
    ) -> None:
        self._config = config
        self._server = server
        self._link = link
        self._ledger = ledger
        self._report = report
        self._scratch = scratch
        self._was_interrupted = False
        self._has_summed_up = False

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        os.environ[WORKER_VARIABLE] = self._link

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest itself interrupts with subclasses.
        self._was_interrupted = excinfo.type is KeyboardInterrupt

    # Registered after the watcher, and so later still than its hook.
    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        problems = self._ledger.strays()
        passed = session.exitstatus == pytest.ExitCode.OK and not problems
        self._server.stop(passed)
        if self._report.is_file():
            unseen = self._ledger.unseen(troubles_in(json.loads(self._report.read_bytes())))
            if unseen:
                problems.append("\n".join([UNSEEN, *(trouble.text for trouble in unseen)]))
        if passed and self._server.status != 0 and not problems:
            problems.append(f"semula ended with the status {self._server.status}: see its summary.")
        if problems and not self._was_interrupted:
            if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            self._show(problems)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        # Programs read the list of tests.
        if self._config.option.collectonly:
            return
        self._server.stop()
        terminalreporter.section("semula")
        terminalreporter.line(self._summary())

    def clean_up(self) -> None:
        os.environ.pop(WORKER_VARIABLE, None)
        self._server.stop()
        # What a run has cost is told even if pytest gave up early, or shows no summary.
        if self._config.known_args_namespace.semula_record and not self._has_summed_up:
            print(self._summary(), file=sys.stderr)

    def _show(self, problems: list[str]) -> None:
        terminal: Any = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal is None:
            print(*problems, sep="\n\n", file=sys.stderr)
            return
        # As an error, so that the last line does not say only "passed".
        report = pytest.TestReport("semula", ("", None, "semula"), {}, "failed", "\n\n".join(problems), "teardown")
        terminal.stats.setdefault("error", []).append(report)

    def _summary(self) -> str:
        self._has_summed_up = True
        summary, report = self._server.output(), str(self._report)
        if self._report.parent != self._scratch or report not in summary:
            return summary
        # It tells how to review the misses with a report that is about to be deleted.
        cache = getattr(self._config, "cache", None)
        if cache:
            try:
                return summary.replace(report, str(shutil.copy(report, cache.mkdir("semula"))))
            except OSError:
                pass
        return "\n".join(line for line in summary.split("\n") if report not in line)
