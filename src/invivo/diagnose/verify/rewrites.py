"""Whether the tests that failed were changed to pass, or the program was."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from invivo.core.redaction import MASK
from invivo.diagnose.verify.changes import Changes
from invivo.diagnose.verify.comparison import Mended
from invivo.diagnose.verify.declarations import TestSources
from invivo.diagnose.verify.project_files import is_source, is_test_file
from invivo.targets.model import Failure, TestOutcome
from invivo.targets.source import Sources

_SNAPSHOTS = (".snap", ".ambr", ".golden")
# In these languages a test can use the code beside it without naming its file.
_NEEDS_NO_IMPORT = (".go", ".java", ".kt", ".rs")
_IMPORT = re.compile(r"^\s*(?:import|from|#\s*include)\b|\brequire\(|\bfrom ['\"]")


def rewritten(mended: Sequence[Mended], changes: Changes, folder: str) -> Iterator[str]:
    """A sentence about each test that is not the one that failed."""
    sources, changed = TestSources(folder), set(changes.files)
    snapshots = [os.path.basename(each) for each in changed if each.endswith(_SNAPSHOTS)]
    test_files = [each for each in changed if is_source(each) and is_test_file(each, folder)]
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
        elif failure and failure.threads:
            if not _still_has_its_line(failure):
                yield f"{before.id} was rewritten"
        elif file in changed or (not file and test_files):
            name = os.path.basename(file or test_files[0])
            yield f"{before.id} may have been rewritten, as {name} changed"


def only_tests_changed(mended: Sequence[Mended], changes: Changes, folder: str) -> bool:
    """A fixture, a helper or a file of expected output is part of a test too."""
    changed = [*changes.files, *changes.deleted]
    if changes.packages or changes.variables or not changed:
        return False
    if not all(is_test_file(each, folder) for each in changed):
        return False
    ran = [each for each in mended if each.before.outcome is not TestOutcome.NOT_LOADED]
    own = {each.before.file or each.now.file for each in ran}.intersection(changed)
    program = [x for x in changes.everything if is_source(x) and not is_test_file(x, folder)]
    # A small program can be in one file with its tests.
    return bool(ran) and all(_tests_other_code(each, program) for each in own)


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
    """Of a test's source, a report without a baseline has only the line on which it failed."""
    frame = next(reversed(failure.threads[0].user_frames), None)
    if frame is None or not frame.source:
        return True
    start = "".join(frame.source.partition(MASK)[0].split()).removesuffix("…")
    lines = Sources().text(frame.file).lines
    return any("".join(each.split()).startswith(start) for each in lines)
