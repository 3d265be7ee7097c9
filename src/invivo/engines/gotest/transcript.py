"""Turns the events of Go tests into a journal for invivo, and into Go's usual text for people.

The journal has one event a line, as a JSON array. Besides Go's `run`, `pause`, `cont`, `pass`,
`fail` and `skip` it has, just before a test or package fails, its `log` (from `t.Log` and
`t.Error`), its `print` (all other output) and, for a package, its `build` errors.
"""

import re
from json.encoder import encode_basestring_ascii as quoted

from invivo.engines.gotest.events import Event

# Of the log or the output of one test or package. The start and the end are kept.
MAX_CHARACTERS = 4 << 20

_INDENT = "    "
_LOG_ENTRY = re.compile(r"(?<! )    (?:[^\s:][^:\n]{0,1000}\.\w+|\?\?\?):\d+: ")
_UPDATE = re.compile(r"=== (?:RUN|PAUSE|CONT|ATTR|ARTIFACTS) +(\S+)")
_RESULT = re.compile(r"--- (?:PASS|FAIL|SKIP): (\S+) \(")
_ENDINGS = "pass", "fail", "skip"


class _Test:
    """A test that has started and not ended."""

    def __init__(self) -> None:
        self.log: list[str] = []
        self.printed: list[str] = []
        # What Go shows below the line of its result, the results of subtests included.
        self.details: list[str] = []


class _Package:
    """The tests of one package. `text` is what Go would have written, and is not yet shown."""

    def __init__(self, name: str, journal: list[str], is_verbose: bool) -> None:
        self.name = name
        self.text: list[str] = []
        self.printed: list[str] = []
        self.ending = ""
        # Whether its last line is the one with which `go test` ends a package.
        self.has_its_verdict = False
        self._journal = journal
        self._is_verbose = is_verbose
        self._tests: dict[str, _Test] = {}
        # Go cuts a long line into several events.
        self._partial = ""
        self._partial_test = ""
        # The line of a result and the output after it, until the result's own event confirms it.
        self._held: list[str] = []
        self._held_test = ""
        self._last_named = ""
        self._is_in_entry = False

    def output(self, test: str, text: str) -> None:
        if self._partial and (test != self._partial_test or _RESULT.match(text)):
            self._end_line()
        if text.endswith("\n"):
            text, self._partial = self._partial + text, ""
            self._line(test, text)
        else:
            self._partial, self._partial_test = self._partial + text, test

    def update(self, action: str, test: str) -> None:
        self._end_line()
        if action in _ENDINGS:
            self._end_test(action, test)
        elif action == "run":
            self._tests[test] = _Test()
        self._journal.append(journal_line(action, self.name, test))

    def end(self, action: str) -> None:
        """`action` is empty if Go stopped before the package did."""
        self._end_line()
        self._release()
        self.ending = action or "fail"
        if self.ending == "fail":
            for name, test in self._tests.items():
                self._record("log", name, test.log)
            self._record("print", "", self.printed)
        self.printed, self._tests = [], {}
        if action:
            self._journal.append(journal_line(action, self.name))

    def _end_line(self) -> None:
        if self._partial:
            text, self._partial = self._partial, ""
            self._line(self._partial_test, text)

    def _line(self, name: str, line: str) -> None:
        was_in_entry, self._is_in_entry = self._is_in_entry, False
        test = self._tests.get(name)
        if test is None:
            self._release()
            self._print(name, line)
        elif (result := _RESULT.match(line)) and result[1] == name:
            self._release()
            self._held, self._held_test = [line], name
        elif (update := _UPDATE.match(line)) and update[1] == name:
            self._release()
            self._last_named = name
            if self._is_verbose:
                self.text.append(line)
        elif was_in_entry and line.startswith(_INDENT * 2):
            self._log(name, test, line)
        elif entry := _LOG_ENTRY.search(line):
            self._release()
            if entry.start():
                self._print(name, line[: entry.start()])
            self._log(name, test, line[entry.start() :])
        elif self._held:
            self._held.append(line)
        else:
            self._print(name, line)

    def _log(self, name: str, test: _Test, line: str) -> None:
        self._is_in_entry = True
        test.log.append(line)
        if not self._is_verbose:
            test.details.append(line)
            return
        if name != self._last_named:
            self._last_named = name
            self.text.append(f"=== NAME  {name}\n")
        self.text.append(line)

    def _print(self, name: str, line: str) -> None:
        self.text.append(line)
        self.printed.append(line)
        if test := self._tests.get(name):
            test.printed.append(line)

    def _release(self) -> None:
        for line in self._held:
            self._print(self._held_test, line)
        self._held.clear()

    def _end_test(self, action: str, name: str) -> None:
        if (test := self._tests.get(name)) is None:
            return
        if self._held and self._held_test == name:
            result = self._held.pop(0)
            if action == "fail" or self._is_verbose:
                self._show_result(name, [result, *test.details])
        self._release()
        if action == "fail":
            self._record("log", name, test.log)
            self._record("print", name, test.printed)
        del self._tests[name]

    def _show_result(self, name: str, lines: list[str]) -> None:
        parent = name
        # The name of a subtest may have slashes of its own.
        while parent := parent.rpartition("/")[0]:
            if parent in self._tests:
                self._tests[parent].details += [_INDENT + each for each in lines]
                return
        self._last_named = name
        self.text += lines

    def _record(self, action: str, test: str, lines: list[str]) -> None:
        if lines:
            self._journal.append(journal_line(action, self.name, test, "".join(lines)))


class Transcript:
    """Takes events, and fills `journal`, `stdout` and `stderr`. The caller empties those.

    `lists_packages` says that the command names packages. Go then shows no more than the last line
    of one that passes.
    """

    def __init__(self, is_verbose: bool, lists_packages: bool) -> None:
        self.journal: list[str] = []
        self.stdout: list[str] = []
        self.stderr: list[str] = []
        self._is_verbose = is_verbose
        self._lists_packages = lists_packages
        # Those that are not yet shown in full, in the order in which Go shows them.
        self._packages: dict[str, _Package] = {}
        self._builds: dict[str, list[str]] = {}
        self._has_results = False

    def handle_event(self, event: Event) -> None:
        action, name, test, output = event
        if action == "text":
            self._handle_text(output)
        elif action == "build-output":
            self.stderr.append(output)
            self._builds.setdefault(name, []).append(output)
        elif action != "build-fail":
            package = self._packages.get(name) or self._start(name)
            # If a process exits in a test, Go gives the package's verdict to that test.
            if action == "output":
                package.has_its_verdict = output.startswith((f"ok  \t{name}\t", f"FAIL\t{name}\t"))
            if package.has_its_verdict and action in ("output", *_ENDINGS):
                test = ""
            if action == "output":
                package.output(test, output)
            elif test:
                package.update(action, test)
            elif action in _ENDINGS:
                if output:
                    errors = "".join(self._builds.get(output, ()))
                    self.journal.append(journal_line("build", name, "", errors))
                package.end(action)

    def add_stderr(self, name: str, text: str) -> None:
        """Note what a test binary has written to its standard error, where it stays."""
        (self._packages.get(name) or self._start(name)).printed.append(text)

    def show(self) -> None:
        """Move to `stdout` what Go would have written by now."""
        hides_passes = self._lists_packages and not self._is_verbose
        while package := next(iter(self._packages.values()), None):
            if hides_passes and not package.ending:
                return
            is_hidden = hides_passes and package.ending != "fail"
            self.stdout += package.text[-1:] if is_hidden else package.text
            package.text.clear()
            if not package.ending:
                return
            del self._packages[package.name]

    def end(self, status: int) -> None:
        for package in self._packages.values():
            if not package.ending:
                package.end("")
        self.show()
        if status > 0 and self._lists_packages and self._has_results:
            self.stdout.append("FAIL\n")
        self.journal.append(journal_line("exit", "", "", str(status)))

    def _start(self, name: str) -> _Package:
        self._has_results = True
        self._packages[name] = _Package(name, self.journal, self._is_verbose)
        self.journal.append(journal_line("start", name))
        return self._packages[name]

    def _handle_text(self, line: str) -> None:
        # Before Go 1.24, a package that does not build has no events.
        if failed := re.fullmatch(r"FAIL\t(\S+) \[\w+ failed\]\n", line):
            self.handle_event(("output", failed[1], "", line))
            self.handle_event(("fail", failed[1], "", ""))
        else:
            self.stdout.append(line)


def journal_line(action: str, package: str, test: str = "", text: str = "") -> str:
    if len(text) > MAX_CHARACTERS:
        half = MAX_CHARACTERS // 2
        text = f"{text[:half]}\n… {len(text) - 2 * half:,} characters left out\n{text[-half:]}"
    return f"[{quoted(action)},{quoted(package)},{quoted(test)},{quoted(text)}]\n"
