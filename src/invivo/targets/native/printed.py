"""Joins the failures that were captured with what their processes printed."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from invivo.core.errors import InvivoError
from invivo.formats import crash_output
from invivo.formats.crash_output import Finding, Panic, PrintedStack
from invivo.targets.api.model import Failure, FailureKind, Frame, RelatedStack, Thread
from invivo.targets.api.report import Line
from invivo.targets.api.run_result import Severity
from invivo.targets.native.captured import CapturedFailure
from invivo.targets.native.port import RunnerSummary
from invivo.targets.native.printed_stacks import NamedFrames, cut_stack_notes, frames_of

# The other access, the memory or a lock, and where each thread was created.
_MAX_RELATED = 6
_MAX_OTHER_LEAKS = 3
_SANITIZER_REPORTING = re.compile(r"__(?:a|t|ub)san.*[Rr]eport|__ubsan_handle")


class _Report(NamedTuple):
    """A sanitizer's finding, as a failure."""

    finding: Finding
    failure: Failure
    notes: tuple[str, ...]


async def with_printed(
    captured: Sequence[CapturedFailure], output: str, cwd: str, run: RunnerSummary, failed: bool
) -> list[CapturedFailure]:
    """The failures that count, with their messages, and those known from the output alone.

    Output can also quote a report, so one counts only from a run with a sanitizer, or that failed.
    """
    findings = crash_output.findings(output) if run.has_sanitizer else []
    reports = [await _sanitizer_failure(each, cwd, run) for each in findings]
    panics = crash_output.panics(output)
    captured = _distinct(captured)
    found = [each for seen in captured for each in _complete(seen, output, reports, panics)]
    found = _with_resumed_first(found, captured)
    # A failure that is known from the output alone says why the process could not be read.
    unread = tuple(note for each in captured if not each.failure.threads for note in each.notes)
    found += [_unseen(each.failure, captured, (*unread, *each.notes)) for each in reports]
    if run.in_test_runners is not None:
        panics = []
        captured = [each for each in captured if each.pid not in run.in_test_runners]
    printed = [_unseen(_printed_panic(each, cwd), (), unread) for each in panics if failed]
    if failed and not any(each.failure.kind is FailureKind.PANIC for each in found):
        # A panic hook of the program's own prints something else, or nothing.
        silent = [each for each in captured if each.failure.kind is FailureKind.PANIC]
        found += printed or silent[-1:]
    elif unread:
        found += printed
    return found


def unexplained(lines: list[Line], failures: Sequence[Failure]) -> list[Line]:
    """The output without what the failures say already."""
    if not failures:
        return lines
    said = {"", *(part for each in failures for part in each.message.split("; "))}
    unsaid = (each for each in lines if each.text.strip() not in said)
    return [each for each in unsaid if not crash_output.is_part_of_a_report(each.text)]


def _distinct(captured: Sequence[CapturedFailure]) -> list[CapturedFailure]:
    """A panic that aborts is seen twice."""

    def panic_site(seen: CapturedFailure) -> object:
        if seen.failure.kind is not FailureKind.PANIC:
            return None
        return seen.failure.threads[0].id, seen.failure.threads[0].user_frames[0].address

    aborted = {panic_site(each) for each in captured if each.is_fatal} - {None}
    return [each for each in captured if each.is_fatal or panic_site(each) not in aborted]


def _with_resumed_first(
    found: list[CapturedFailure], captured: Sequence[CapturedFailure]
) -> list[CapturedFailure]:
    """After a `resume_unwind`, its thread's last panic matters more than those that it caught."""
    last = captured[-1] if captured else None
    frames = last.failure.threads[0].frames if last and last.failure.threads else ()
    if last is None or not any(each.function.endswith("resume_unwind") for each in frames):
        return found
    own = [x for x in found if x.tid == last.tid and x.failure.kind is FailureKind.PANIC]
    return [*own[-1:], *(each for each in found if each not in own[-1:])]


def _complete(
    seen: CapturedFailure, output: str, reports: list[_Report], panics: list[Panic]
) -> Iterator[CapturedFailure]:
    """The failure with its message, unless it was no failure. What it uses leaves the lists."""
    failure = seen.failure
    frames = failure.threads[0].frames if failure.threads else ()
    if failure.kind is FailureKind.PANIC:
        if panic := next((each for each in panics if _is_same_panic(each, failure)), None):
            panics.remove(panic)
            failure = _with_panic(failure, panic)
        elif not seen.is_fatal:
            # It was caught, and the harness that expected it kept quiet.
            return
    elif report := next((x for x in reports if _is_same_finding(x.finding, seen)), None):
        reports.remove(report)
        finding, printed, notes = report
        seen = replace(seen, notes=(*seen.notes, *notes))
        if failure.kind in (FailureKind.SANITIZER, FailureKind.ABORT):
            threads = failure.threads or printed.threads
            failure = replace(printed, pid=failure.pid, threads=threads)
        else:
            failure = replace(failure, summary=f"{failure.summary}, says {finding.tool}")
    elif failure.kind is FailureKind.SANITIZER:
        if not any(_SANITIZER_REPORTING.search(each.function) for each in frames):
            return
    elif (
        failure.kind in (FailureKind.EXCEPTION, FailureKind.ABORT) or failure.identity == "SIGABRT"
    ):
        failure = _with_abort_message(failure, output)
    yield replace(seen, failure=failure)


def _is_same_panic(panic: Panic, failure: Failure) -> bool:
    thread = failure.threads[0]
    here = _passes(thread.frames, panic.file, panic.line)
    has_lines = any(each.file and not each.library for each in thread.frames)
    if panic.tid is not None:
        return panic.tid == thread.id and (here or not has_lines or panic.file.startswith("/"))
    return here or not has_lines


def _is_same_finding(finding: Finding, seen: CapturedFailure) -> bool:
    if seen.failure.kind is FailureKind.HANG or finding.tool == "LeakSanitizer":
        return False
    if finding.pid is not None:
        # ThreadSanitizer's reports leave the process running, and AddressSanitizer's end it.
        return finding.pid == seen.pid and seen.is_fatal != (finding.tool == "ThreadSanitizer")
    frames = seen.failure.threads[0].frames if seen.failure.threads else ()
    place = finding.stacks[0].frames[0]
    return seen.failure.kind is FailureKind.SANITIZER and _passes(frames, place.file, place.line)


def _passes(frames: Sequence[Frame], file: str, line: int | None) -> bool:
    """The two may count a statement of several lines differently."""
    name = os.path.basename(file)
    near = range((line or 0) - 10, (line or 0) + 10)
    return any(os.path.basename(each.file) == name and each.line in near for each in frames)


def _with_panic(failure: Failure, panic: Panic) -> Failure:
    where = "" if panic.thread in ("main", "<unnamed>") else f" in thread '{panic.thread}'"
    # The words before the first value say what kind of panic it is. They are the program's, and
    # redaction must not change a fingerprint, so only their hash is kept.
    words = re.split(r"[:;\d\"]", panic.message)[0].strip()
    identity = hashlib.sha256(words.encode()).hexdigest()[:16]
    return replace(failure, summary=f"panic{where}", identity=identity, message=panic.message)


def _printed_panic(panic: Panic, cwd: str) -> Failure:
    stack = PrintedStack("", [crash_output.PrintedFrame("", panic.file, panic.line)])
    thread = Thread(panic.tid or 0, panic.thread, frames_of(stack, cwd))
    return _with_panic(Failure(FailureKind.PANIC, "", "", threads=(thread,)), panic)


async def _sanitizer_failure(finding: Finding, cwd: str, run: RunnerSummary) -> _Report:
    named = NamedFrames({}, [])
    if run.name_frames and finding.pid:
        addresses = {x.address for each in finding.stacks for x in each.frames if x.address}
        with suppress(InvivoError):
            named = await run.name_frames(finding.pid, addresses)
    # Each stack of LeakSanitizer's is another leak.
    most = _MAX_OTHER_LEAKS if finding.tool == "LeakSanitizer" else _MAX_RELATED
    finding = replace(finding, stacks=finding.stacks[: 1 + most])
    stacks = [RelatedStack(x.title, frames_of(x, cwd, named.frames)) for x in finding.stacks]
    threads = (Thread(finding.pid or 0, frames=stacks[0].frames),) if stacks else ()
    summary = f"{finding.tool}: {finding.kind}"
    identity = re.sub(r"0x\w+|-?\d+", "N", summary)
    kind, related = FailureKind.SANITIZER, tuple(stacks[1:])
    failure = Failure(kind, summary, identity, finding.detail, finding.pid, (), threads, related)
    return _Report(finding, failure, (*named.notes, *cut_stack_notes(finding)))


def _unseen(
    failure: Failure, captured: Sequence[CapturedFailure], notes: tuple[str, ...]
) -> CapturedFailure:
    """Another failure of its process says what is known of that process."""
    unseen = CapturedFailure(failure, Severity.REPORTED, failure.pid or 0, notes=notes)
    if sibling := next((each for each in captured if each.pid == failure.pid), None):
        unseen.is_provoked, unseen.command = sibling.is_provoked, sibling.command
    return unseen


def _with_abort_message(failure: Failure, output: str) -> Failure:
    """What a program printed as it aborted says why it did."""
    if failure.message:
        return failure
    if exception := crash_output.uncaught_exception(output):
        name, message = exception
        kind, summary = FailureKind.EXCEPTION, f"uncaught {name}"
        return replace(failure, kind=kind, summary=summary, identity=name, message=message)
    assertion = crash_output.failed_assertion(output)
    if assertion and failure.kind is not FailureKind.EXCEPTION:
        kind, summary = FailureKind.ASSERTION, "assertion failed"
        return replace(failure, kind=kind, summary=summary, identity=assertion, message=assertion)
    return replace(failure, message=crash_output.terminate_reason(output))
