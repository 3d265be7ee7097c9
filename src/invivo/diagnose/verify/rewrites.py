"""Whether the tests that failed were changed to pass, or the program was."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from invivo.diagnose.excerpts import has_its_line
from invivo.diagnose.verify.changes import Changes
from invivo.diagnose.verify.comparison import Mended
from invivo.diagnose.verify.declarations import TestSources
from invivo.diagnose.verify.project_files import is_source, is_test_file
from invivo.targets.api.model import Failure, Frame, TestOutcome
from invivo.targets.api.report import Report
from invivo.targets.common.source import Sources

_BUILD_SCRIPTS = ("CMakeLists.txt", ".cmake")
_ASSERTION = re.compile("assert", re.IGNORECASE)
_TESTING_FUNCTION = re.compile(r"(?:^|[.:])(?:main$|<module>|test|check)", re.IGNORECASE)
_SNAPSHOTS = (".snap", ".ambr", ".golden")
# In these languages a test can use the code beside it without naming its file.
_NEEDS_NO_IMPORT = (".go", ".java", ".kt", ".rs")
_IMPORT = re.compile(r"^\s*(?:import|from|#\s*include)\b|\brequire\(|\bfrom ['\"]")


def rewritten(mended: Sequence[Mended], changes: Changes, folder: str) -> Iterator[str]:
    """A sentence about each test that is not the one that failed."""
    sources, changed = TestSources(folder), set(changes.files)
    snapshots = [os.path.basename(each) for each in changed if each.endswith(_SNAPSHOTS)]
    test_files = [each for each in changed if is_source(each) and is_test_file(each, folder)]
    tests_other_code = cache(partial(_tests_other_code, program=_program(changes, folder)))
    for before, now, declaration, failure in mended:
        file = before.file or now.file
        if before.outcome is TestOutcome.NOT_LOADED:
            # No test had run, and the fault may well have been in the file that did not load.
            continue
        if file and any(each.startswith(f"{Path(file).stem}.") for each in snapshots):
            yield f"{before.id} has a new snapshot"
        elif declaration:
            if not sources.is_unchanged(declaration, now):
                yield f"{before.id} was rewritten"
            elif file.endswith(_BUILD_SCRIPTS) and test_files:
                # The test is a program, and the script only names it.
                yield _maybe_rewritten(before.id, test_files[0])
            elif (
                file in test_files
                and not sources.has_its_helpers(declaration, now)
                and tests_other_code(file)
            ):
                yield f"a fixture or helper of {before.id} was rewritten"
        elif failure and failure.threads:
            if not _still_has_its_line(failure):
                yield f"{before.id} was rewritten"
        elif file in changed or (not file and test_files):
            yield _maybe_rewritten(before.id, file or test_files[0])


def lost_assertion(report: Report) -> Frame | None:
    """The assertion that ended a program, if its line is no longer there."""
    failure = next(iter(report.failures), None)
    if not (failure and failure.threads and failure.threads[0].user_frames):
        return None
    frame = failure.threads[0].user_frames[0]
    is_an_assertion = all(map(_ASSERTION.search, (failure.summary + failure.message, frame.source)))
    return frame if is_an_assertion and not _is_still_there(frame) else None


def is_in_a_test(frame: Frame, folder: str) -> bool:
    """Whether the frame is in a test file, or in `main` or a function named like a test."""
    return is_test_file(frame.file, folder) or bool(_TESTING_FUNCTION.search(frame.function))


def only_tests_changed(mended: Sequence[Mended], changes: Changes, folder: str) -> bool:
    """Whether nothing changed but tests, with their fixtures, helpers and expected output."""
    changed = [*changes.files, *changes.deleted]
    if changes.packages or changes.variables or not changed:
        return False
    if not all(is_test_file(each, folder) for each in changed):
        return False
    ran = [each for each in mended if each.before.outcome is not TestOutcome.NOT_LOADED]
    own = {each.before.file or each.now.file for each in ran}.intersection(changed)
    program = _program(changes, folder)
    # A small program can be in one file with its tests.
    return bool(ran) and all(_tests_other_code(each, program) for each in own)


def _maybe_rewritten(test: str, file: str) -> str:
    return f"{test} may have been rewritten, as {os.path.basename(file)} changed"


def _program(changes: Changes, folder: str) -> list[str]:
    return [x for x in changes.everything if is_source(x) and not is_test_file(x, folder)]


def _tests_other_code(file: str, program: Sequence[str]) -> bool:
    suffix = os.path.splitext(file)[1]
    if suffix in _NEEDS_NO_IMPORT:
        return any(each.endswith(suffix) for each in program)
    imports = (line for line in Sources().text(file).lines if _IMPORT.search(line))
    words = {word for line in imports for word in re.findall(r"[\w-]+", line)}
    paths = map(Path, program)
    packages = ("__init__", "index")
    return any((x.parent.name if x.stem in packages else x.stem) in words for x in paths)


def _still_has_its_line(failure: Failure) -> bool:
    """Whether the failed line is still there. It is all that a report without a baseline has."""
    frame = next(reversed(failure.threads[0].user_frames), None)
    return frame is None or not frame.source or _is_still_there(frame)


def _is_still_there(frame: Frame) -> bool:
    return has_its_line(frame, Sources().text(frame.file).lines)
