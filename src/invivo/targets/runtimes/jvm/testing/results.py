"""Turns JUnit's cases into test results, with their places in the source."""

import dataclasses
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from invivo.formats.java_outline import methods_in
from invivo.formats.junit import Case, Thrown, compared_values, thrown_in
from invivo.formats.tracebacks import java_frame
from invivo.targets.api.model import Frame, TestOutcome, TestResult
from invivo.targets.common.source import Sources
from invivo.targets.runtimes.jvm.language import JVM
from invivo.targets.runtimes.jvm.sources import JavaSources, short_name

_MAX_FRAMES = 64
_MAX_ERRORS = 20
# Runners make up a test with one of these names for a failure of the whole class.
_NO_METHOD = ("", "initializationError", "executionError", "classMethod")
# Gradle sends the failure of `assertAll` as an exception of its own.
_RENAMED = {"org.gradle.internal.exceptions.DefaultMultiCauseException": "MultipleFailuresError"}
_CLASS = re.compile(r"[\w$]+(?:\.[\w$]+)*")
# The types of the parameters stand in braces in Surefire 2.
_NAME = re.compile(r"([\w$]+)(?:\([^()]*\)|\{[^{}]*\})?(\[.*\])?", re.DOTALL)
_PACKAGE = re.compile(r"^\s*(?:[a-z]\w*\.)+(?=[A-Z][\w$]*: )", re.MULTILINE)
_COMPILER_ERROR = re.compile(
    r"^(?:\w+: )?(.+\.(?:java|groovy|kt)):(?:\[(\d{1,9})|(\d{1,9}): error)", re.MULTILINE
)


class Selection(NamedTuple):
    """What to run again: a class, or one method of it. `case` is what JUnit 4 adds to that name."""

    owner: str
    method: str = ""
    case: str = ""


class Module:
    """A module of Maven's or a project of Gradle's. The id of each test begins with `prefix`."""

    def __init__(self, prefix: str, folder: str, root: str) -> None:
        self._prefix = prefix
        self._root = root
        self._java = JavaSources(root, folder=folder)
        self._sources = Sources()
        self._stacks: dict[str, tuple[Frame, ...]] = {}
        self._frames: dict[tuple[int, str], Frame | None] = {}
        self._files: dict[str, str] = {}
        self._outlines: dict[str, dict[tuple[str, str], list[int]]] = {}

    def results(
        self, cases: Iterable[Case], rerun: Callable[[Selection], Sequence[str]]
    ) -> Iterator[TestResult]:
        for case in cases:
            parts = _NAME.fullmatch(case.name)
            method, index = (parts[1], parts[2] or "") if parts else (case.name, "")
            if case.name in _NO_METHOD or case.name == case.owner:
                method = ""
            owner = case.owner
            if case.suite and not owner.startswith(case.suite.partition("$")[0]):
                # It is a display name, which other classes can have too.
                owner = owner if self._file_of(owner) else f"{case.suite}${owner}"
            test = TestResult(
                f"{self._prefix}{owner}#{method}{index}" if method else self._prefix + owner,
                _outcome(case, method),
                f"{short_name(owner)}.{method}{index}" if method else short_name(owner),
            )
            if case.traces:
                is_junit_4 = case.name == method + index
                chosen = Selection(owner, method, index if is_junit_4 else "")
                test = self._explained(test, case, chosen, rerun)
            yield test

    def unfinished(self, test: TestResult, chosen: Selection, rerun: Sequence[str]) -> TestResult:
        file, line = self._declaration(chosen, ())
        return dataclasses.replace(
            test,
            outcome=TestOutcome.UNFINISHED,
            file=file,
            line=line,
            message="its JVM ended while it ran",
            rerun=tuple(rerun),
            rerun_cwd=self._root,
        )

    def not_compiled(self, name: str, tests: str, errors: str) -> TestResult:
        """The result of a module that did not compile. `tests` is its folder of tests."""
        places = _COMPILER_ERROR.findall(errors)[:1]
        frames = tuple(Frame(0, file=file, line=int(a or b)) for file, a, b in places)
        lines = errors.replace(self._root + os.sep, "").strip().splitlines()[:_MAX_ERRORS]
        return TestResult(
            self._prefix.removesuffix(":") or _common_package(tests) or name,
            TestOutcome.NOT_LOADED,
            message="\n".join(lines),
            frames=frames,
        )

    def _explained(
        self,
        test: TestResult,
        case: Case,
        chosen: Selection,
        rerun: Callable[[Selection], Sequence[str]],
    ) -> TestResult:
        thrown = [thrown_in(each) for each in case.traces]
        frames = self._stack(thrown[0].stack)
        outermost = next((x for x in reversed(frames) if not x.library), None)
        name = test.name
        is_displayed = not _CLASS.fullmatch(chosen.owner + chosen.method)
        if outermost and (is_displayed or _is_unnumbered(test, outermost)):
            name = outermost.function
        if is_displayed and not self._declaration(chosen, frames)[1]:
            chosen = _selection_at(outermost, case.suite or case.owner)
        file, line = self._declaration(chosen, frames)
        values = case.values or (compared_values(thrown[0]) if len(thrown) == 1 else None)
        return dataclasses.replace(
            test,
            name=name,
            file=file,
            line=line,
            error=_RENAMED.get(thrown[0].type) or short_name(thrown[0].type),
            message="\n".join(map(_message, thrown)),
            expected=values[0] if values else None,
            actual=values[1] if values else None,
            frames=frames,
            rerun=tuple(rerun(chosen)),
            rerun_cwd=self._root,
        )

    def _stack(self, printed: str) -> tuple[Frame, ...]:
        """Parse a stack, without the runner's frames after the last of the user's."""
        if printed not in self._stacks:
            lines = printed.split("\n", _MAX_FRAMES + 1)[1 : _MAX_FRAMES + 1]
            frames = [x for each in enumerate(lines) if (x := self._frame(*each))]
            last = max((at for at, x in enumerate(frames) if not x.library), default=len(frames))
            self._stacks[printed] = tuple(frames[: last + 1])
        return self._stacks[printed]

    def _frame(self, index: int, line: str) -> Frame | None:
        if (index, line) not in self._frames:
            printed = java_frame(line)
            self._frames[index, line] = printed and self._java.frame_of(printed, index)
        return self._frames[index, line]

    def _file_of(self, owner: str) -> str:
        outer = owner.partition("$")[0]
        if outer not in self._files:
            paths = (outer.replace(".", os.sep) + each for each in JVM.suffixes)
            found = map(self._java.file_of, paths) if _CLASS.fullmatch(outer) else ()
            self._files[outer] = next(filter(os.path.isabs, found), "")
        return self._files[outer]

    def _declaration(self, chosen: Selection, frames: Sequence[Frame]) -> tuple[str, int | None]:
        # A frame tells overloads apart, and knows the class from which a test is inherited.
        for frame in reversed(frames):
            if not frame.library and _method_of(frame) == chosen.method:
                outline = self._outline(frame.file)
                lines = outline.get((frame.module.rpartition(".")[2], chosen.method), [])
                if earlier := [each for each in lines if each <= (frame.line or 0)]:
                    return frame.file, earlier[-1]
        file = self._file_of(chosen.owner)
        lines = self._outline(file).get((chosen.owner.rpartition(".")[2], chosen.method), [])
        return file, lines[0] if lines else None

    def _outline(self, file: str) -> dict[tuple[str, str], list[int]]:
        if file not in self._outlines:
            self._outlines[file] = methods_in(self._sources.text(file).lines)
        return self._outlines[file]


def selection_of(owner: str, name: str) -> Selection:
    parts = _NAME.fullmatch(name)
    return Selection(owner, parts[1]) if parts else Selection(owner)


def numbered(cases: Sequence[Case]) -> list[Case]:
    """Number the dynamic tests to which some versions of Surefire give their factory's name."""
    total = Counter((each.owner, each.name) for each in cases)
    seen: Counter[tuple[str, str]] = Counter()
    unique = []
    for case in cases:
        key = case.owner, case.name
        if total[key] > 1 and case.name.isidentifier() and case.name not in _NO_METHOD:
            seen[key] += 1
            case = case._replace(name=f"{case.name}()[{seen[key]}]")
        unique.append(case)
    return unique


def _outcome(case: Case, method: str) -> TestOutcome:
    if case.traces:
        return TestOutcome.FAILED if method else TestOutcome.NOT_LOADED
    if case.is_skipped:
        return TestOutcome.SKIPPED
    return TestOutcome.FLAKY if case.is_flaky else TestOutcome.PASSED


def _message(thrown: Thrown) -> str:
    message = thrown.message
    if "Multi" in thrown.type:
        message = _PACKAGE.sub("", message)
    return "\n".join([message, *(f"caused by {each}" for each in thrown.causes)]).strip()


def _method_of(frame: Frame) -> str:
    """A lambda counts as the method in which it stands."""
    method = frame.function.rpartition(".")[2]
    return method.split("$")[1] if method.startswith("lambda$") else method


def _is_unnumbered(test: TestResult, outermost: Frame) -> bool:
    """Whether it is a dynamic test whose number is not known."""
    return ".lambda$" in outermost.function and not test.id.endswith("]")


def _selection_at(frame: Frame | None, suite: str) -> Selection:
    if frame and frame.module.partition("$")[0] == suite.partition("$")[0]:
        return Selection(frame.module, _method_of(frame))
    return Selection(suite)


def _common_package(folder: str) -> str:
    """The package that all the tests in a folder of sources are in or below."""
    parts = []
    for _folder, inner, files in os.walk(folder):
        if len(inner) != 1 or any(each.endswith(JVM.suffixes) for each in files):
            break
        parts.append(inner[0])
    return ".".join(parts)
