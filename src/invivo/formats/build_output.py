"""The diagnostics in what compilers, linkers and build tools print."""

import dataclasses
import re
from collections.abc import Callable

from invivo.formats.diagnostics import Diagnostic, Severity

LONGEST_LINE = 4000
MAX_KEPT = 500
_LONGEST_MESSAGE = 600

_FILE = r"(?P<file>(?:[A-Za-z]:)?[^:\s][^:]*)"
_KIND = r"(?P<kind>(?:fatal |internal compiler )?error|warning|致命错误|错误|警告)"
_LINKER = r"(?:[^\s:]*/)?(?:[\w.-]+-)?(?:ld|ld\.\w+|lld|lld-link|mold)(?:\.exe)?: "
_LINK_ERROR = r"(?P<message>(?:undefined reference to|multiple definition of) .*)"
# Each starts a diagnostic. The first that matches a line wins.
_STARTS = [
    re.compile(each)
    for each in (
        rf"\[(?P<kind>ERROR|WARNING)\] {_FILE}:\[(?P<line>\d+)(?:,(?P<column>\d+))?\] "
        r"(?P<message>.*)",
        r"\s*(?:\d+>)?(?P<file>(?:[A-Za-z]:)?[^:]+?)(?:\((?P<line>\d+)(?:,(?P<column>\d+))?\))? ?: "
        rf"(?:Command line )?{_KIND} (?P<code>[A-Z]+\d+) ?: (?P<message>.*?)(?: \[[^\[\]]*proj\])?",
        rf"{_FILE}:(?P<line>\d+):(?:(?P<column>\d+):)? {_KIND}[:：] ?(?P<message>.*?)"
        r"(?: \[(?P<code>-[^\[\] ]+)\])?",
        rf"(?:\s*= note: )?\s*(?:{_LINKER})?{_FILE}:(?:(?P<line>\d+):)?(?:\([^()]*\):)? "
        + _LINK_ERROR,
        rf"(?:\s*= note: )?\s*{_LINKER}(?:{_KIND}: )?(?P<message>(?!.*[Ii]n function .*:$).*)",
        rf"(?:vet: |\s*)(?=.*\.go:){_FILE}(?<=\.go):(?P<line>\d+):(?:(?P<column>\d+):)? "
        r"(?P<message>.*)",
        rf"{_FILE}:(?P<line>\d+): \*\*\* (?P<message>.*?)\.  Stop\.",
        r"g?make(?:\[\d+\])?: \*\*\* (?P<message>No (?:rule|targets) .*?)\.(?:  Stop\.)?",
        rf"CMake (?P<kind>Error|Warning)(?: \(dev\))? at {_FILE}:(?P<line>\d+)[^:]*:(?P<message>)",
        rf"(?:[\w.+/-]+: )?{_KIND}(?:\[(?P<code>\w+)\])?: (?P<message>.*)",
        r"CMake (?P<kind>Error): (?P<message>.*)",
    )
]
_MAY_START = re.compile(
    r"(?i)error|warning|错误|警告|\.go:|\*\*\*|ld\S*: |reference to|definition of"
)
# These only sum up what was said before.
_SUMMARY = re.compile(
    r"ld returned \d+|linker command failed|could not compile|aborting due to|build failed"
    r"|.* generated \d+ warnings?|\d+ warnings? emitted|too many errors|more undefined references"
    r"|warnings found and|\d+ unresolved externals"
)
_FOLDER = re.compile(r"\S+: (Entering|Leaving) directory [`'](.*)'")
_LOCATED_LATER = re.compile(
    rf"(?:\s*--> |>>> referenced by (?:.* \()?){_FILE}:(?P<line>\d+)(?::(?P<column>\d+))?\)?"
)
_DETAIL = re.compile(
    r"(?:\[ERROR\])?\s+(?:(?:symbol|符号): (?P<symbol>.*)|(?P<types>(?:required|found): .*))"
    r"|\s*\|[ |_-]*\^[\^-]* (?P<label>\S.*)|\t(?P<indented>(?:have|want) .*)"
)
_REQUIRED = re.compile(
    rf"{_FILE}:(?P<line>\d+):\d+: +(?:required from here|note: .*requested here)"
)
_PYTHON_PLACE = re.compile(r'(?:\*\*\*)? *File "(?P<file>.*)", line (?P<line>\d+)')
_PYTHON_ERROR = re.compile(
    r"(?:\*\*\* )?(?:Sorry: )?(?P<code>(?:Syntax|Indentation|Tab)Error): (?P<message>.*?)"
    r"(?: \((?P<file>[^()]*), line (?P<line>\d+)\))?"
)


class BuildReader:
    """Parses one stream by lines. `resolve` finds a file, given the folders that make is in."""

    def __init__(self, resolve: Callable[[str, list[str]], str]) -> None:
        self._resolve = resolve
        self._folders: list[str] = []
        self._open: Diagnostic | None = None
        self._python_place: dict[str, str] = {}
        self._required_from = ""
        self._is_prose = False
        self._found: dict[Diagnostic, None] = {}
        self._kept = dict.fromkeys(Severity, 0)

    def feed(self, line: str) -> None:
        line = line[:LONGEST_LINE].rstrip()
        if entered := _FOLDER.fullmatch(line):
            if entered[1] == "Entering":
                self._folders.append(entered[2])
            elif self._folders:
                self._folders.pop()
        elif place := _PYTHON_PLACE.fullmatch(line):
            self._python_place = place.groupdict()
        elif error := _PYTHON_ERROR.fullmatch(line):
            named = {key: value for key, value in error.groupdict().items() if value}
            self._begin(self._python_place | named)
        elif required := _REQUIRED.fullmatch(line):
            self._required_from = f" (required from {required['file']}:{required['line']})"
            # clang says it after the error, and gcc before.
            if "note: " in line:
                self._amend(self._required_from, "")
                self._required_from = ""
        elif not self._continues(line) and _MAY_START.search(line):
            for pattern in _STARTS:
                if start := pattern.fullmatch(line):
                    self._begin(start.groupdict())
                    break

    def finish(self) -> list[Diagnostic]:
        self._close()
        return list(self._found)

    def _continues(self, line: str) -> bool:
        if self._open is None:
            return False
        if self._is_prose and line.startswith("  "):
            self._amend(line.strip(), " ")
        elif place := _LOCATED_LATER.fullmatch(line):
            if not self._open.file:
                self._open = self._placed(self._open, place.groupdict())
        elif detail := _DETAIL.fullmatch(line):
            self._amend(" ".join(detail[detail.lastindex or 0].split()), ": ")
        elif not line:
            self._close()
        else:
            return False
        return True

    def _begin(self, parts: dict[str, str]) -> None:
        self._close()
        message = parts.get("message", "")
        if _SUMMARY.match(message):
            return
        is_warning = (parts.get("kind") or "").lower() in ("warning", "警告")
        severity = Severity.WARNING if is_warning else Severity.ERROR
        self._is_prose = not message
        message = (message + self._required_from)[:_LONGEST_MESSAGE]
        self._required_from = ""
        code = parts.get("code") or ""
        self._open = self._placed(Diagnostic(severity, message, code=code), parts)

    def _placed(self, found: Diagnostic, parts: dict[str, str]) -> Diagnostic:
        line, column = (int(x[:9]) if (x := parts.get(key)) else None for key in ("line", "column"))
        file = self._resolve(parts["file"], self._folders) if parts.get("file") else ""
        return dataclasses.replace(found, file=file, line=line, column=column)

    def _amend(self, text: str, joint: str) -> None:
        if self._open:
            message = joint.join(filter(None, [self._open.message, text]))[:_LONGEST_MESSAGE]
            self._open = dataclasses.replace(self._open, message=message)

    def _close(self) -> None:
        found, self._open = self._open, None
        # A flood of warnings must leave room for the error that follows it.
        if found and found not in self._found and self._kept[found.severity] < MAX_KEPT:
            self._found[found] = None
            self._kept[found.severity] += 1
