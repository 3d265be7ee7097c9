"""What C, C++ and Rust runtimes and the sanitizers print when a program fails."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

_GLIBC_ASSERT = re.compile(r"Assertion [`'](.*)' failed\.")
_OTHER_ASSERT = re.compile(r"Assertion failed: (.*)(?: \(|, file .*, line \d)")
_EXCEPTION = re.compile(
    r"terminate called after throwing an instance of '(?P<gnu>.*)'(?:\n  what\(\):  (?P<what>.*))?"
    r"|terminating (?:due to|with) uncaught exception of type (?P<llvm>.*?)(?:: (?P<why>.*))?$",
    re.MULTILINE,
)
_TERMINATE = re.compile(r"^(?:pure virtual method called|terminate called .*)$", re.MULTILINE)
# The first line of a Rust panic. The message follows it.
PANIC_HEADING = re.compile(
    r"^thread '(?P<thread>.*?)' (?:\((?P<tid>\d+)\) )?panicked at "
    r"(?P<file>.+):(?P<line>\d{1,9}):(?P<column>\d{1,9}):\n",
    re.MULTILINE,
)
_PANIC = re.compile(
    PANIC_HEADING.pattern
    + r"(?P<message>(?:(?!note: |stack backtrace:|thread '|test ).+\n?){0,6})",
    re.MULTILINE,
)
# Before Rust 1.73.
_OLD_PANIC = re.compile(
    r"^thread '(?P<thread>.*?)' (?P<tid>)panicked at '(?P<message>(?:.*\n){0,5}?.*)', "
    r"(?P<file>.+):(?P<line>\d+):\d+$",
    re.MULTILINE,
)
_SANITIZER = re.compile(
    r"(?:==(?P<pid>\d+)==)?(?:ERROR|WARNING): (?P<tool>\w+Sanitizer): (?P<title>.*)"
    r"|^(?P<file>\S.*?):(?P<line>\d+):\d+: runtime error: (?P<undefined>.*)",
    re.MULTILINE,
)
_FRAME = re.compile(r"\s+#\d+ (?:(0x[0-9a-f]+) +)?(?:in )?(.*)")
# ThreadSanitizer gives an address only where it knows no module.
_NO_MODULE = re.compile(r" ?\((?:<unknown module>|(0x[0-9a-f]+))\)$")
_FRAME_MODULE = re.compile(r" ?\(([^()]*)\+0x[0-9a-f]+\)(?: \(BuildId: \w+\))?$")
_FRAME_SOURCE = re.compile(r"(.*?) ((?:/|\.\.?/).*?|\S+?):(\d+)(?::\d+)?$")
_ACCESS = re.compile(r"^\s*((?:READ|WRITE|Read|Write) of size \d+)", re.MULTILINE)
_WHERE = re.compile(
    r"is located (\d+ bytes .*? (?:\d+-byte region|variable '[^']*'))"
    r"|\) ('[^']*').*<== Memory access at offset \d+ (.*) this variable"
    r"|Location is (global '[^']*'|heap block of size \d+)"
)
_LEAKED = re.compile(r"SUMMARY: \w+: (\d+) byte\(s\) leaked in (\d+) allocation")
_NOISE = re.compile(r" (?:on|at) (?:unknown )?(?:address |pc )?0x.*| \(pid=.*| in thread T.*|:$")
_REPORT_LINE = re.compile(
    r"={10,}$|==\d+==|\w+Sanitizer:DEADLYSIGNAL|(?:SUMMARY|WARNING): \w+Sanitizer|\s+#\d+ "
    r"|\w+Sanitizer can not provide|(?:  |=>)0x[0-9a-f]+:|Shadow byte|  [A-Z][\w ]+: +[0-9a-f]{2}\b"
    r"|(?:READ|WRITE) of size|0x[0-9a-f]+ is located|.*(?:by|in) (?:main )?thread\b.*:$"
    r"|(?:Direct|Indirect) leak of|Address 0x|  This frame has|    \[\d+, \d+\) '|HINT: "
    r"|      \(longjmp|  Location is | *(?:Thread|Mutex) [TM]\d+ .*:$|.*: runtime error: "
    r"|  As if synchronized|ThreadSanitizer: reported|thread '.*' .*panicked at "
    r"|libc\+\+abi: terminating (?:due to|with) uncaught"
    r"|terminate called|  what\(\):|.*: Assertion [`'].*' failed\.$"
    r"|stack backtrace:$| {2,3}\d+: \S| {13}at |note: (?:run with `RUST_|Some details are omitted)"
)


class PrintedFrame(NamedTuple):
    """A stack frame that was parsed from a program's output."""

    function: str
    file: str = ""
    line: int | None = None
    module: str = ""
    address: int | None = None


class PrintedStack(NamedTuple):
    """A stack that was parsed from a program's output, with the line that introduced it."""

    title: str
    frames: list[PrintedFrame]


class Panic(NamedTuple):
    """A Rust panic, with the first lines of its message."""

    thread: str
    tid: int | None
    file: str
    line: int
    message: str


@dataclass(frozen=True)
class Finding:
    """One sanitizer report. Its first stack is where the fault happened."""

    tool: str
    kind: str
    detail: str
    pid: int | None
    stacks: list[PrintedStack]


def failed_assertion(text: str) -> str | None:
    found = _GLIBC_ASSERT.findall(text) or _OTHER_ASSERT.findall(text)
    return found[-1] if found else None


def uncaught_exception(text: str) -> tuple[str, str] | None:
    """Return the type and the message of the last uncaught C++ exception."""
    matches = list(_EXCEPTION.finditer(text))
    if not matches:
        return None
    last = matches[-1]
    return without_nesting(last["gnu"] or last["llvm"] or ""), last["what"] or last["why"] or ""


def without_nesting(name: str) -> str:
    """`std::throw_with_nested` throws a class of its own, which derives from the user's."""
    wrapper = re.fullmatch(r"std::(?:_Nested_exception|__nested)<(.*?) ?>", name)
    return wrapper[1] if wrapper else name


def terminate_reason(text: str) -> str:
    found = _TERMINATE.search(text)
    return found[0] if found else ""


def panics(text: str) -> list[Panic]:
    return [
        Panic(
            each["thread"],
            int(each["tid"]) if each["tid"] else None,
            each["file"],
            int(each["line"]),
            "; ".join(line.strip() for line in each["message"].splitlines()),
        )
        for each in (*_PANIC.finditer(text), *_OLD_PANIC.finditer(text))
    ]


def sections(heading: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Yield each match of `heading`, with the text from there to the next one."""
    heads = list(heading.finditer(text))
    ends = [*(each.start() for each in heads[1:]), len(text)]
    return ((head, text[head.end() : end]) for head, end in zip(heads, ends, strict=False))


def findings(text: str) -> list[Finding]:
    return [_finding(head, body) for head, body in sections(_SANITIZER, text)]


def _finding(head: re.Match[str], body: str) -> Finding:
    if head["undefined"] is not None:
        kind, _, detail = head["undefined"].partition(": ")
        place = PrintedStack("", [PrintedFrame("", head["file"], int(head["line"]))])
        return Finding("UndefinedBehaviorSanitizer", kind, detail, None, _stacks(body) or [place])
    details = [found[1].lower()] if (found := _ACCESS.search(body)) else []
    if found := _WHERE.search(body):
        details.append(found[1] or found[4] or f"{found[3]} {found[2]}")
    if found := _LEAKED.search(body):
        noun = "allocation" if found[2] == "1" else "allocations"
        details.append(f"{found[1]} bytes in {found[2]} {noun}")
    found = re.search(r"\(pid=(\d+)\)", head["title"])
    pid = int(head["pid"] or (found[1] if found else 0)) or None
    kind = _NOISE.sub("", head["title"]).removeprefix("detected ").removeprefix("attempting ")
    return Finding(head["tool"], kind, ", ".join(details), pid, _stacks(body))


def _stacks(body: str) -> list[PrintedStack]:
    stacks: list[PrintedStack] = []
    title: str | None = ""
    for line in body.partition("\nSUMMARY: ")[0].splitlines():
        if frame := _FRAME.match(line):
            if title is not None:
                stacks.append(PrintedStack(title, []))
            stacks[-1].frames.append(_frame(frame[2], frame[1]))
            title = None
        else:
            title = re.sub(r" at 0x\w+| here:$|:$", "", line.strip())
    return stacks


def _frame(text: str, printed_address: str | None) -> PrintedFrame:
    module = ""
    if found := _FRAME_MODULE.search(text):
        text, module = text[: found.start()], found[1]
    elif found := _NO_MODULE.search(text):
        text, printed_address = text[: found.start()], found[1] or printed_address
    address = int(printed_address, 16) if printed_address else None
    if found := _FRAME_SOURCE.match(text):
        return PrintedFrame(found[1], found[2], int(found[3]), module, address)
    return PrintedFrame(text.replace("<null>", "").strip(), module=module, address=address)


def is_part_of_a_report(line: str) -> bool:
    """Whether the line is a runtime's own account of a failure, which an answer need not repeat."""
    return _REPORT_LINE.match(line) is not None
