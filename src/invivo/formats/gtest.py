"""GoogleTest's stream of events, and its reports in JSON and XML."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote

from invivo.core.text import decode
from invivo.formats.encodings import decode_file
from invivo.formats.xml.partial import parse_partial

_PLACE = re.compile(r"(.*):(\d{1,9})")


class Part(NamedTuple):
    """What a check, `SUCCEED` or `GTEST_SKIP` said, and where."""

    message: str
    file: str = ""
    line: int | None = None


@dataclass(slots=True)
class Case:
    """One run of one test."""

    suite: str
    name: str
    passed: bool | None = None  # None until it has ended, and False if it was skipped.
    # None if the source of this record cannot tell a skip from a failure.
    skipped: bool | None = None
    parts: list[Part] = field(default_factory=list)
    file: str = ""
    line: int | None = None
    number: int = 0  # Among the tests that the stream shows starting, from 1.


@dataclass
class Events:
    """The parsed event stream of one test binary."""

    started: bool = False
    passed: bool | None = None  # None until the program has ended.
    cases: list[Case] = field(default_factory=list)
    # The messages outside any test, by suite, or under "" for the program.
    outside: dict[str, list[Part]] = field(default_factory=dict)


def parse_events(data: bytes) -> Events:
    """Parse what `--gtest_stream_result_to` sends. A last line that is cut off is left out."""
    events = Events()
    suite, first_of_suite = "", 0
    running: Case | None = None
    for line in decode(data).split("\n")[:-1]:
        event, _, rest = line.removeprefix("event=").partition("&")
        passed = rest.startswith("passed=1")
        if event == "TestStart":
            running = Case(suite, rest.removeprefix("name="), number=len(events.cases) + 1)
            events.cases.append(running)
        elif event == "TestEnd" and running:
            running.passed, running = passed, None
        elif event == "TestPartResult":
            parts = running.parts if running else events.outside.setdefault(suite, [])
            parts.append(_streamed_part(rest))
        elif event == "TestCaseStart":
            suite, first_of_suite = rest.removeprefix("name="), len(events.cases)
        elif event == "TestCaseEnd":
            if passed:
                events.outside.pop(suite, None)
                for case in events.cases[first_of_suite:]:
                    case.skipped = not case.passed
            suite = ""
        elif event == "TestProgramStart":
            events.started = True
        elif event == "TestProgramEnd":
            events.passed = passed
    return events


def parse_report(data: bytes) -> list[Case] | None:
    """Parse a report in JSON or XML. Return None if it is damaged."""
    text = decode_file(data).lstrip()
    if text.startswith("{"):
        try:
            return _from_json(json.loads(text, strict=False))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
    root, is_whole = parse_partial(data)
    if not is_whole or root.tag != "testsuites":
        return None
    return [
        _case(each.attrib, [x.text or "" for x in each.findall("failure")])
        for each in root.iter("testcase")
    ]


def _from_json(report: Any) -> list[Case]:
    return [
        _case(each, [str(x["failure"]) for x in each.get("failures", ())])
        for suite in report["testsuites"]
        for each in suite["testsuite"]
    ]


def _case(fields: dict[str, Any], failures: list[str]) -> Case:
    ran = str(fields.get("result", "completed")).lower() == "completed"
    ran = ran and str(fields.get("status")).lower() == "run"
    return Case(
        str(fields.get("classname", "")),
        str(fields.get("name", "")),
        passed=ran and not failures,
        skipped=not ran and not failures,
        parts=[_reported_part(each) for each in failures],
        file=str(fields.get("file", "")),
        line=_number(str(fields.get("line"))),
    )


def _streamed_part(text: str) -> Part:
    pairs = (each.partition("=") for each in text.split("&"))
    fields = {name: unquote(value) for name, _, value in pairs}
    return Part(fields.get("message", ""), fields.get("file", ""), _number(fields.get("line", "")))


def _reported_part(text: str) -> Part:
    first, _, message = text.partition("\n")
    place = _PLACE.fullmatch(first)
    return Part(message, place[1], int(place[2])) if place else Part(message)


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None
