"""What Rust's test harness prints. On stable Rust it has no other way to tell its results.

The text is that of the harness's own thread, so no test's output is mixed into it.
"""

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from invivo.formats.crash_output import PANIC_HEADING, sections

_COLOUR = re.compile(r"\x1b(?:\[[0-9;]*m|\(B)|\x0f")
_RUNNING = re.compile(r"^running (\d{1,9}) tests?\b", re.MULTILINE)
_PROGRESS = re.compile(
    r"^test (?P<name>.+?)(?: - should panic| - compile fail| - compile)? +\.\.\. "
    r"(?P<word>ok|FAILED|ignored)\b|^(?P<failed>.+) --- FAILED$",
    re.MULTILINE,
)
_HEADING = re.compile(r"\n(?:successes|failures):\n")
_COUNTS = re.compile(r"\w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored;")
_SECTION = re.compile(r"^---- (.+) stdout ----\n", re.MULTILINE)
_AFTER_A_PANIC = re.compile(r"^(?:stack backtrace:$|note: run with `RUST_BACKTRACE)", re.MULTILINE)
_NOTE = re.compile(
    r"note: (test did not panic as expected|(?:panic did not contain expected string"
    r"|expected panic with string value|panicked after reporting success).*)",
    re.DOTALL,
)
_RETURNED = re.compile(r"^Error: .*", re.MULTILINE | re.DOTALL)
_ASSERT_EQ = "assertion `left == right` failed"


class Listed(NamedTuple):
    """A test that a harness is going to run or to ignore. `file` is as the compiler saw it."""

    name: str
    is_ignored: bool
    file: str
    line: int


class Counts(NamedTuple):
    """The numbers in a harness's summary line."""

    passed: int
    failed: int
    ignored: int


@dataclass
class Suite:
    """One run of a harness."""

    size: int | None = None
    words: dict[str, str] = field(default_factory=dict)  # `ok`, `FAILED` or `ignored`, by test.
    counts: Counts | None = None  # None if it did not reach its summary.
    outputs: dict[str, str] = field(default_factory=dict)  # Those of the failed tests.


class Panic(NamedTuple):
    """A panic in a test's output, with its whole message."""

    thread: str
    file: str
    line: int
    column: int
    message: str


def listing(text: str) -> list[Listed] | None:
    """Parse the output of `--list --format json`. Return None if it is cut or anything else."""
    tests, is_whole = [], False
    objects = ",".join(each for each in text.split("\n") if each.startswith("{"))
    try:
        events = json.loads(f"[{objects}]")
        for event in events:
            is_whole = event["event"] == "completed"
            if event["event"] == "discovered":
                name, file = str(event["name"]), str(event["source_path"])
                tests.append(Listed(name, bool(event["ignore"]), file, int(event["start_line"])))
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None
    return tests if is_whole else None


def suite(text: str) -> Suite:
    text = _COLOUR.sub("", text)
    heading = _HEADING.search(text)
    progress = text[: heading.start()] if heading else text
    running = _RUNNING.search(progress)
    found = Suite(int(running[1]) if running else None)
    for line in _PROGRESS.finditer(progress):
        found.words[line["name"] or line["failed"]] = line["word"] or "FAILED"
    # From the end, since the output of a failed test may quote the whole of another run.
    before, _, last = text.rpartition("\ntest result: ")
    if not (before and (counts := _COUNTS.match(last))):
        return found
    found.counts = Counts(*map(int, counts.groups()))
    if found.counts.failed:
        printed, _, names = before.rpartition("\nfailures:\n")
        failed = {each[4:] for each in names.split("\n") if each.startswith("    ")}
        found.words.update(dict.fromkeys(sorted(failed), "FAILED"))
        heads = [each for each in _SECTION.finditer(printed) if each[1] in failed]
        ends = [*(each.start() for each in heads[1:]), len(printed)]
        found.outputs = {x[1]: printed[x.end() : end] for x, end in zip(heads, ends, strict=False)}
    return found


def panics(output: str) -> list[Panic]:
    found = []
    for head, body in sections(PANIC_HEADING, _COLOUR.sub("", output)):
        message = _AFTER_A_PANIC.split(body, maxsplit=1)[0].strip("\n")
        place = head["file"], int(head["line"]), int(head["column"])
        found.append(Panic(head["thread"], *place, message))
    return found


def harness_note(output: str) -> str:
    """Why a `#[should_panic]` test failed."""
    note = _NOTE.search(output)
    return note[1].strip() if note else ""


def returned_error(output: str) -> str:
    """What a test that returned `Err` printed last. It comes after any panic that was caught."""
    start = max((each.end() for each in PANIC_HEADING.finditer(output)), default=0)
    error = _RETURNED.search(output, start)
    # Until a panic has ended, a line that starts with `Error: ` may be part of its message.
    if error is None or (start and not _AFTER_A_PANIC.search(output[start : error.start()])):
        return ""
    return _COLOUR.sub("", error[0]).partition("\n\nStack backtrace:\n")[0].strip()


def compared(message: str) -> tuple[str, str, str] | None:
    """The words, the left value and the right value of a failed `assert_eq!`."""
    words, has_left, values = message.rpartition("\n  left: ")
    left, has_right, right = values.partition("\n right: ")
    is_one = message.startswith(_ASSERT_EQ) and has_left and has_right
    return (words, left, right) if is_one else None
