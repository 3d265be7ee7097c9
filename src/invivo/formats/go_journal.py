"""The journal that `engines/gotest` writes of one `go test` or test binary."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(slots=True, eq=False)
class JournalTest:
    """One start of a test. `state` is its last action: `run`, `pause`, `cont` or a result."""

    name: str
    state: str = "run"
    log: str = ""
    printed: str = ""


@dataclass
class JournalPackage:
    """One package's tests. `failed` is in order of ending, so subtests precede their parents."""

    name: str
    state: str = "run"
    printed: str = ""
    build_errors: str = ""
    tests: list[JournalTest] = field(default_factory=list)
    failed: list[JournalTest] = field(default_factory=list)


class Journal(NamedTuple):
    """The results of one runner. Its exit `status` is None if the journal is cut or damaged."""

    packages: list[JournalPackage]
    status: int | None


def parse(data: bytes) -> Journal:
    packages: dict[str, JournalPackage] = {}
    latest: dict[tuple[str, str], JournalTest] = {}
    events, is_whole = _events(data)
    for action, package_name, name, text in events:
        if action == "start":
            packages[package_name] = JournalPackage(package_name)
        elif action == "exit" and is_whole and text.removeprefix("-").isdecimal():
            return Journal(list(packages.values()), int(text))
        elif (package := packages.get(package_name)) is None:
            is_whole = False
        elif not name:
            _note_of_package(package, action, text)
        elif action == "run":
            latest[package_name, name] = JournalTest(name)
            package.tests.append(latest[package_name, name])
        elif test := latest.get((package_name, name)):
            _note_of_test(package, test, action, text)
    return Journal(list(packages.values()), None)


def _note_of_package(package: JournalPackage, action: str, text: str) -> None:
    if action == "print":
        package.printed = _readable(text)
    elif action == "build":
        package.build_errors = _readable(text)
    elif action in ("pass", "fail", "skip"):
        package.state = action


def _note_of_test(package: JournalPackage, test: JournalTest, action: str, text: str) -> None:
    if action == "log":
        test.log = _readable(text)
    elif action == "print":
        test.printed = _readable(text)
    elif action in ("pause", "cont", "pass", "fail", "skip"):
        test.state = action
        if action == "fail":
            package.failed.append(test)


def _readable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _events(data: bytes) -> tuple[list[list[str]], bool]:
    """Return the events before the first damaged line, and whether that is all of them."""
    events: list[list[str]] = []
    decode = json.JSONDecoder().raw_decode
    for line in data.decode(errors="replace").splitlines():
        try:
            event = decode(line)[0]
        except (ValueError, RecursionError):
            return events, False
        match event:
            case [str(), str(), str(), str()]:
                events.append(event)
            case _:
                return events, False
    return events, True
