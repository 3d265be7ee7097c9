"""What an agent has observed, so that its citations can be checked."""

import re
from typing import NamedTuple

from invivo.core.dispatcher import Answer
from invivo.core.events import EventPage

_REPORT = re.compile(r"(?<![\w$%])r[0-9]{1,15}\b")
# Only where invivo itself names one: a target's text can hold a register or a variable r1.
_REPORT_NAMED = re.compile(r"(?m)(?:\breport |report://|^  |^\w+: .*?\b)(r[0-9]{1,15})\b")
_EVENTS = re.compile(r"(?i)\bevents? ((?:#?[0-9]{1,15}(?:, and |, | and )?)+)")
_FALLBACK = 3


class Citations(NamedTuple):
    """The events and reports that an answer cites, and notes on those that it has not seen."""

    events: tuple[int, ...] = ()
    reports: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class Evidence:
    """The events and reports that one agent has seen."""

    def __init__(self) -> None:
        self._calls: list[int] = []
        self._events: set[int] = set()
        self._reports: dict[str, None] = {}

    def record(self, event: int, answer: Answer) -> None:
        self._events.add(event)
        if answer.error is None:
            self._calls.append(event)
            own_lines = (x for x in answer.text.splitlines() if not x.lstrip().startswith("|"))
            self._reports |= dict.fromkeys(_REPORT_NAMED.findall("\n".join(own_lines)))
        if isinstance(answer.result, EventPage):
            self._events.update(each.number for each in answer.result.events)
        self._events.update(x for x in getattr(answer.result, "events", ()) if isinstance(x, int))

    def cited_in(self, text: str) -> Citations:
        lists = (re.findall("[0-9]+", each) for each in _EVENTS.findall(text))
        numbers = dict.fromkeys(int(x) for each in lists for x in each)
        names = dict.fromkeys(_REPORT.findall(text))
        events = tuple(x for x in numbers if x in self._events)
        reports = tuple(x for x in names if x in self._reports)
        unseen = [f"event {x}" for x in numbers if x not in events]
        unseen += [x for x in names if x not in reports and re.search(f"(?i)report {x}\\b", text)]
        notes = [f"it cites {', '.join(unseen)}, which it has not seen"] if unseen else []
        if not (events or reports):
            events = tuple(self._calls[-_FALLBACK:])
            reports = tuple(self._reports)[-_FALLBACK:]
            why = "these are its last observations" if events else "it has observed nothing"
            notes.append(f"its answer cites nothing: {why}")
        return Citations(events, reports, tuple(notes))
