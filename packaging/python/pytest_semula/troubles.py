"""Calls that got no answer, in words."""

from __future__ import annotations

import json
from dataclasses import dataclass

from .admin import Json


@dataclass(frozen=True)
class Trouble:
    # The same for like calls in a scope's reset and in the run's report.
    identity: str
    calls: int
    text: str
    is_miss: bool = False


def troubles_in(lists: Json) -> list[Trouble]:
    """Reads the reply to a scope's reset, or the run's report."""
    troubles = [
        *(_miss(miss) for miss in lists["misses"]),
        *(_error("A call was refused", error) for error in lists["refused"]),
        *(_error("A call failed", error) for error in lists["failures"]),
    ]
    more = lists["left_out"]["calls"] if isinstance(lists["left_out"], dict) else lists["left_out"]
    if more:
        only_misses = bool(troubles) and all(trouble.is_miss for trouble in troubles)
        troubles.append(Trouble("", more, f"Further calls that got no answer: {more}.", only_misses))
    return troubles


def printable(text: str) -> str:
    """Escapes what a terminal would obey, or XML cannot hold."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _miss(miss: Json) -> Trouble:
    nearest, sent = miss["nearest"], miss.get("last_message")
    head = "A call has no recording" + (f': "{sent}"' if sent is not None else ".")
    details = []
    if miss["entry_id"]:
        details.append(f"Entry {miss['entry_id']} has this request, but too few samples.")
    elif nearest:
        details.append(f"It differs from the nearest, entry {nearest['entry_id']}, at {nearest['differs_at']}.")
        # The run's report has no such field.
        if difference := miss.get("difference"):
            details += [f"  {side + ':':9} {_quoted(difference[side])}" for side in ("recorded", "sent")]
    # An embedding's message says what it takes to record one.
    if miss.get("message") and (not details or "embedding" in miss["message"].partition("The nearest")[0]):
        details = [miss["message"]]
    return Trouble(miss["id"], miss["calls"], _text(head, miss["calls"], details), is_miss=True)


def _quoted(text: str) -> str:
    """So that a space at the end shows."""
    return f'"{text}"' if text else "(nothing)"


def _error(what: str, error: Json) -> Trouble:
    fields = [error[name] for name in ("path", "status", "code", "field", "reason")]
    path, status, code, field, reason = fields
    parts = [status, code, field and f"at {field}", reason and f"({reason})", path and f"on {path}"]
    head = f"{what}: {' '.join(str(part) for part in parts if part)}"
    message = error.get("message")
    if code == "unanswered":
        message = "Its client gave up, or was still waiting, before the answer was recorded."
    return Trouble(json.dumps(fields), error["calls"], _text(head, error["calls"], [message] if message else []))


def _text(head: str, calls: int, details: list[str]) -> str:
    lines = [head + (f" ({calls} calls)" if calls > 1 else ""), *(f"  {line}" for line in details)]
    return "\n".join(map(printable, lines))
