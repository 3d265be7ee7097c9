"""Checks a project without a compiler, and reports what could not be checked."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from invivo.core.text import count
from invivo.documents.model import BuildStatus, Check, CheckState, Verdict
from invivo.documents.protocols import Address
from invivo.domains.epl.engine.library_index import Match
from invivo.domains.epl.formats.project.analysis import findings
from invivo.domains.epl.formats.project.pages import ProjectVersion
from invivo.formats.diagnostics import Diagnostic, Severity

CHECKER = "invivo's own check"
_DAMAGED = "a signature is damaged"
_NAMELESS = "; without its .fne, a library's item is written like _Lib1Cmd0"


def check(version: ProjectVersion, address: Address) -> Check:
    diagnostics, unchecked = _problems(version, address)
    remark = f"unchecked: {count(unchecked.total(), 'library call')}" if unchecked else ""
    return Check(str(address), CHECKER, CheckState.COMPLETE, tuple(diagnostics), remark)


def verdict(version: ProjectVersion, file: Path, libraries: Sequence[Match]) -> Verdict:
    diagnostics: list[Diagnostic] = []
    unchecked: Counter[int] = Counter()
    for page in version.own_pages:
        found, calls = _problems(version, Address(file, page))
        diagnostics += found
        unchecked += calls
    notes = (
        f"unchecked: {count(calls, 'library call')}, since {libraries[at].problem or _DAMAGED}"
        for at, calls in sorted(unchecked.items())
    )
    about = f"{CHECKER} of {count(len(version.own_pages), 'page')}, which is no compiler"
    status = BuildStatus.FAILED if diagnostics else BuildStatus.PASSED
    return Verdict(status, about, tuple(diagnostics), tuple(notes))


def _problems(
    version: ProjectVersion, address: Address
) -> tuple[Iterable[Diagnostic], Counter[int]]:
    diagnostics, unchecked = [], Counter[int]()
    file = str(address)
    for number, row in enumerate(version.rows(address.page) or (), 1):
        found = findings(version.names, row)
        unchecked.update(each.library for each in found.unchecked)
        for column, message, code in found.problems:
            if code == "unknown" and version.names.catalog.missing:
                message += _NAMELESS
            diagnostics.append(Diagnostic(Severity.ERROR, message, file, number, column + 1, code))
        if row.damage:
            message = f"its code is {row.damage}"
            diagnostics.append(Diagnostic(Severity.ERROR, message, file, number))
    return diagnostics, unchecked
