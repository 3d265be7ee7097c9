"""The events of `go test -json`, and the same from a test binary's `-test.v=test2json`."""

import json
import re

# The action, the package, the test and the output. Those that do not apply are empty.
Event = tuple[str, str, str, str]

# Under `-test.v=test2json` it precedes each line that is the `testing` package's own.
MARKER = "\x16"

_UPDATE = re.compile(r"=== (\w+) *(\S*)")
_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+)")


class JsonEvents:
    """Reads the lines of `go test -json`. One that is no event has the action `text`."""

    def __init__(self) -> None:
        self._decode = json.JSONDecoder().raw_decode

    def read(self, line: str) -> list[Event]:
        try:
            event = self._decode(line)[0]
            package = event.get("Package") or event["ImportPath"]
            output = event.get("Output") or event.get("FailedBuild", "")
            return [(event["Action"], package, event.get("Test", ""), output)]
        except (ValueError, LookupError, AttributeError):
            return [("text", "", "", line)]

    def end(self, status: int) -> list[Event]:
        return []


class MarkedEvents:
    """Reads the lines of one test binary, and gives events in the order that `go test` does."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._test = ""
        # It is held back, since a panic or an example's output follows the line of the result.
        self._result: list[Event] = []

    def read(self, line: str) -> list[Event]:
        printed, *own_lines = line.split(MARKER)
        events = [self._event("output", printed)] if printed else []
        for each in own_lines:
            events += self._own_line(each)
        return events

    def end(self, status: int) -> list[Event]:
        return [*self._result, ("fail" if status else "pass", self._package, "", "")]

    def _own_line(self, line: str) -> list[Event]:
        events, self._result = self._result, []
        if update := _UPDATE.match(line):
            self._test = update[2]
            if update[1] == "NAME":
                return events
            events.append(self._event(update[1].lower()))
        elif result := _RESULT.match(line):
            self._test = result[2]
            self._result = [self._event(result[1].lower())]
        else:
            self._test = ""
        return [*events, self._event("output", line)]

    def _event(self, action: str, output: str = "") -> Event:
        return action, self._package, self._test, output
