"""Changing a test's report."""

from __future__ import annotations

import os
import traceback

import pytest

from .troubles import printable

LIBRARIES = (os.path.dirname(os.__file__) + os.sep, "<frozen ")
LONGEST_ERROR = 2000


def fail(report: pytest.TestReport, text: str) -> None:
    report.outcome = "failed"
    # Else a failure that xfail expects would not count.
    vars(report).pop("wasxfail", None)
    _replace_text(report, text, text.partition("\n")[0])


def hide_key(report: pytest.TestReport, key: str) -> None:
    """Tracebacks show arguments, and a client's debug log shows headers."""

    def hidden(text: str) -> str:
        return text.replace(key, "[semula's key]")

    report.sections = [(title, hidden(text)) for title, text in report.sections]
    if report.longrepr and not isinstance(report.longrepr, tuple) and key in report.longreprtext:
        crash = getattr(report.longrepr, "reprcrash", None)
        _replace_text(report, hidden(report.longreprtext), hidden(crash.message) if crash else "")


def brief(error: BaseException) -> str:
    """The error with the user's own frames, and none of the client library's."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(LIBRARIES) and "-packages" + os.sep not in frame.filename
    ]
    said = "".join(traceback.format_exception_only(type(error), error))
    if len(said) > LONGEST_ERROR:
        said = said[:LONGEST_ERROR] + "..."
    lines = ("".join(traceback.format_list(frames)) + said).rstrip().split("\n")
    return "\n".join(map(printable, lines))


def _replace_text(report: pytest.TestReport, text: str, headline: str) -> None:
    # Unlike a plain string, this has a headline for the short summary and JUnit's message.
    try:
        pytest.fail(text)
    except pytest.fail.Exception:
        described = pytest.ExceptionInfo.from_current().getrepr(style="value", chain=False)
    if described.reprcrash:
        described.reprcrash.path, line, _ = report.location
        described.reprcrash.lineno = (line or 0) + 1
        described.reprcrash.message = headline
    report.longrepr = described
