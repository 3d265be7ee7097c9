"""What the monitor keeps beside the event log: tool calls, and samples of watched values."""

import asyncio
import itertools
import json
import math
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from invivo.answers.formatting import inline
from invivo.core.dispatcher import Answer
from invivo.core.journal import Change, State
from invivo.core.policy import Secrecy
from invivo.core.redaction import Redactor, redact
from invivo.core.redaction.syntax import Syntax
from invivo.core.text import clip, escape, printable
from invivo.core.values import Kind, Status, Value

Message = dict[str, Any]

PERSON, PAGE = "person", "page"
MAX_CALLS, MAX_SERIES, MAX_SAMPLES = 1000, 64, 20_000
_LONGEST_ANSWER = 16 << 10
# These may be secret under any name. What came of them is in the answer, redacted.
_UNSHOWN = {"value", "expected", "stdin", "env", "content", "edits", "files", "replacement"}
_NEVER_TEXT = {"target", "action", "ref", "report", "change", "cursor", "runtime"}


class Activity:
    """Recent tool calls and samples. Each change is stamped, so a reader can ask for new ones."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._numbers = itertools.count(1)
        self._calls: dict[str, Message] = {}
        self._samples: deque[Message] = deque(maxlen=MAX_SAMPLES)
        self._series: dict[tuple[str, str], Message] = {}
        self.value_changes: dict[str, Change] = {}
        self.forgotten_calls = 0
        self.changed = asyncio.Event()

    def began(self, request_id: str, tool: str, arguments: Mapping[str, object], by: str) -> None:
        if by == PAGE:
            return
        # The command beside it may repeat a secret.
        if isinstance(env := arguments.get("env"), dict):
            self._redactor.expect((), {str(name): str(value) for name, value in env.items()})
        given = (f"{name}={self._shown(name, x)}" for name, x in arguments.items() if x is not None)
        shown = {"tool": escape(clip(tool, 60)), "arguments": escape(clip(" ".join(given), 1000))}
        self._calls[request_id] = {"id": request_id, "time": time.time(), "by": by, **shown}
        while len(self._calls) > MAX_CALLS:
            del self._calls[next(iter(self._calls))]
            self.forgotten_calls += 1
        self._stamp(self._calls[request_id])

    def ended(self, request_id: str, answer: Answer | None) -> None:
        if answer and isinstance(answer.result, Change) and answer.result.state is State.APPLIED:
            self.value_changes[answer.result.id] = answer.result
            while len(self.value_changes) > MAX_CALLS:
                del self.value_changes[next(iter(self.value_changes))]
        if call := self._calls.get(request_id):
            outcome, text = "cancelled", ""
            if answer:
                outcome = answer.error.code if answer.error else "ok"
                text = clip(answer.text, _LONGEST_ANSWER)
            call |= {"seconds": time.time() - call["time"], "outcome": outcome, "answer": text}
            self._stamp(call)

    def sampled(self, target: str, values: Sequence[Value]) -> None:
        """Record a watch's sample. A value that does not change is recorded once a second."""
        redacted = redact(tuple(values), self._redactor)
        leaves = (x for each in redacted for x in _leaves(each, each.name))
        for name, leaf in itertools.islice(leaves, MAX_SERIES // 2):
            text, last = inline(leaf, 80), self._series.pop((target, name), None)
            if last is None or last["text"] != text or time.time() - last["time"] > 1:
                last = {"target": target, "name": escape(name), "time": time.time(), "text": text}
                self._samples.append(self._stamp(last | {"value": _number(leaf)}))
            self._series[target, name] = last
        while len(self._series) > MAX_SERIES:
            del self._series[next(iter(self._series))]

    def calls_after(self, stamp: int) -> list[Message]:
        return [each for each in self._calls.values() if each["stamp"] > stamp]

    def samples_after(self, stamp: int) -> list[Message]:
        return [*itertools.takewhile(lambda x: x["stamp"] > stamp, reversed(self._samples))][::-1]

    def _stamp(self, item: Message) -> Message:
        item["stamp"] = next(self._numbers)
        self.changed.set()
        return item

    def _shown(self, name: str, given: object) -> str:
        is_hidden = self._redactor.secrecy is Secrecy.HIDE_TEXT and name not in _NEVER_TEXT
        if name in _UNSHOWN or (is_hidden and not isinstance(given, int | float)):
            return "…"
        if isinstance(given, list) and name in ("command", "build"):
            given = self._redactor.arguments([clip(str(each), 1000) for each in given[:100]])
        if not isinstance(given, str):
            given = json.dumps(given, ensure_ascii=False, default=str)
        syntax = Syntax.TEXT if name in ("url", "text", "target", "expect") else Syntax.CODE
        return printable(clip(escape(self._redactor.text(clip(given, 4000), syntax)), 300))


def _leaves(value: Value, name: str) -> Iterator[tuple[str, Value]]:
    """Split a record into its members, each with its path. Any other value stays whole."""
    if value.kind is Kind.POINTER and value.children:
        yield from _leaves(value.children[0], name)
    elif value.kind is Kind.RECORD and value.children:
        for child in value.children:
            yield from _leaves(child, f"{name}.{child.name}")
    else:
        yield name, value


def _number(value: Value) -> float | None:
    if value.status is Status.OK and value.kind is Kind.SCALAR:
        with suppress(ValueError):
            return number if math.isfinite(number := float(value.text)) else None
    return None
