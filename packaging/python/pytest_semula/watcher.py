"""Resets this process's scope whenever other code takes over, and blames what went wrong on the code that ran."""

from __future__ import annotations

import os
import shlex
from collections.abc import Generator
from typing import Any

import pytest

from . import reports
from .admin import AdminError, Project
from .arguments import record_command
from .environment import Environment
from .ledger import Ledger
from .plugin import ALLOW_MISSES
from .troubles import Trouble, printable, troubles_in

# The old kind of hook wrapper, which pytest 7 needs.
Wrapper = Generator[None, Any, None]


class Watcher:
    def __init__(
        self, config: pytest.Config, project: Project, key: str, scope: str, environment: Environment, ledger: Ledger
    ) -> None:
        self.environment = environment
        self._config = config
        self._project = project
        self._key = key
        self._scope = scope
        self._ledger = ledger
        self._command: tuple[list[str], list[str]] = ([], [])
        self._item: pytest.Item | None = None
        # What the test under way has to answer for, and what its next report will say.
        self._charged: list[Trouble] = []
        self._due: list[Trouble] = []
        self._ending_fixtures: set[object] = set()
        # A shared fixture's error is raised again for each test that needs it.
        self._fixture_errors: list[tuple[BaseException, list[Trouble]]] = []

    def pytest_sessionstart(self) -> None:
        self._command = record_command(self._config)
        self._end_import("Before the tests were collected", None)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        if not isinstance(collector, pytest.File):
            yield
            return
        self._end_import("While the tests were collected", None)
        yield
        self._end_import(f"While {collector.nodeid} was imported", collector)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self) -> None:
        self._end_import("While the tests were collected", None)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        self._note_strays("Between two tests", self._take(None))
        self._item = item
        # With no reset after it: a test and its fixtures draw from one row of samples.
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> Wrapper:
        yield
        self._settle()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Wrapper:
        yield
        self._settle()
        self._item = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[object], request: pytest.FixtureRequest) -> Wrapper:
        """A fixture that tests share counts on its own, so that it does not matter which test comes first."""
        if request.scope == "function":
            yield
            return
        self._charged += self._take(self._item)
        outcome = yield
        troubles = self._take(request.node)
        self._charged += troubles
        if troubles and outcome.excinfo:
            self._fixture_errors.append((outcome.excinfo[1], troubles))

        def before_teardown() -> None:
            self._charged += self._take(self._item)
            self._ending_fixtures.add(fixturedef)

        request.addfinalizer(before_teardown)

    def pytest_fixture_post_finalizer(
        self, fixturedef: pytest.FixtureDef[object], request: pytest.FixtureRequest
    ) -> None:
        # The test that happens to be the last may have nothing to do with it.
        if fixturedef in self._ending_fixtures:
            self._ending_fixtures.remove(fixturedef)
            self._note_strays(f"In the teardown of the fixture {fixturedef.argname}", self._take(request.node))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Wrapper:
        outcome = yield
        if outcome.excinfo:
            return
        report = outcome.get_result()
        error = call.excinfo.value if call.excinfo else None
        if call.when == "setup" and error:
            self._settle()
            self._due = self._due or next((why for known, why in self._fixture_errors if known is error), [])
        troubles, self._due = self._due, []
        if troubles:
            text = self._explain(troubles, item)
            if error and self._config.getoption("fulltrace", False):
                text += f"\n\n{report.longreprtext}"
            elif error:
                text += f"\n\nThe {'test' if call.when == 'call' else call.when} ended with:\n{reports.brief(error)}"
            reports.fail(report, text)
        reports.hide_key(report, self._key)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._note_strays("After the last test", self._charged + self._due + self._take(None))

    def _note_strays(self, when: str, troubles: list[Trouble]) -> None:
        if troubles:
            self._ledger.note_stray(f"{printable(when)}:\n{self._explain(troubles, None)}")

    def _end_import(self, when: str, node: pytest.Collector | None) -> None:
        # A module may have loaded a .env file over our variables.
        self.environment.apply()
        self._note_strays(when, self._take(node))

    def _settle(self) -> None:
        self._due += self._charged + self._take(self._item)
        self._charged = []

    def _take(self, node: pytest.Item | pytest.Collector | None) -> list[Trouble]:
        """What went wrong since the last reset, but for the misses that `node` may have."""
        try:
            troubles = troubles_in(self._project.reset(self._scope))
        except AdminError as error:
            text = f"semula's server does not answer, so calls cannot be checked: {printable(str(error))}"
            # Outside a test, the server's exit status tells of it once.
            return [Trouble("", 0, text)] if node and node is self._item else []
        self._ledger.note_seen(troubles)
        may_miss = node is not None and node.get_closest_marker(ALLOW_MISSES) is not None
        return [trouble for trouble in troubles if not (trouble.is_miss and may_miss)]

    def _explain(self, troubles: list[Trouble], item: pytest.Item | None) -> str:
        text = "\n".join(dict.fromkeys(trouble.text for trouble in troubles))
        if any(trouble.is_miss for trouble in troubles) and not self._config.option.semula_record:
            command, targets = self._command
            text += f"\nTo record: {printable(shlex.join(command + ([self._target(item)] if item else targets)))}"
        return text

    def _target(self, item: pytest.Item) -> str:
        # Not its node id, which is relative to the rootdir, and to which xdist may add a group.
        names = [part.name for part in item.listchain() if isinstance(part, (pytest.Class, pytest.Item))]
        return "::".join([os.path.relpath(item.path, self._config.invocation_params.dir), *names])
