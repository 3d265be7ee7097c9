"""Checks Structured Text without a compiler, and reports what could not be checked."""

from collections.abc import Iterable, Sequence

from invivo.core.text import count
from invivo.documents.model import BuildStatus, Check, CheckState, Verdict
from invivo.domains.plc.documents.files.project_store import OpenProject
from invivo.domains.plc.formats.st.analysis import Analysis, analyse
from invivo.domains.plc.formats.st.pages import Page
from invivo.domains.plc.formats.st.scopes import line_of
from invivo.formats.diagnostics import Diagnostic, Severity

CHECKER = "invivo's own check"
_MAX_NAMED = 8


def check(analysis: Analysis, opened: OpenProject, page: Page) -> Check:
    address, found = str(opened.address(page.name)), analysis.findings(page)
    diagnostics = []
    for offset, message, code in found.problems:
        line_start = max(page.text.rfind(end, 0, offset) for end in "\r\n") + 1
        place = line_of(page.text, offset), offset - line_start + 1
        diagnostics.append(Diagnostic(Severity.ERROR, message, address, *place, code))
    remark = _unchecked(each.message for each in found.unchecked)
    return Check(address, CHECKER, CheckState.COMPLETE, tuple(diagnostics), remark)


def verdict(parts: Sequence[tuple[OpenProject, Sequence[Page]]]) -> Verdict:
    """The build result for the given pages of each project."""
    diagnostics: list[Diagnostic] = []
    unchecked: list[str] = []
    unread: list[str] = []
    for opened, pages in parts:
        analysis = analyse(opened.project)
        for page in pages:
            diagnostics += check(analysis, opened, page).diagnostics
            unchecked += (each.message for each in analysis.findings(page).unchecked)
            bodies = (page.unread, *analysis.scopes.trees[page.name].skipped)
            unread += (f"{each} in {page.name}" for each in bodies if each)
        for call in opened.project.calls:
            if not analysis.called_by(call) and "." not in call.program:
                message = f"the task {call.task} calls `{call.program}`, which is not declared"
                diagnostics.append(Diagnostic(Severity.ERROR, message, str(opened.home)))
    gaps = [each for opened, _ in parts for each in opened.project.gaps]
    notes = (_unchecked(unchecked), _some("not checked", unread), _some("not read", gaps))
    is_whole = not gaps and any(pages for _, pages in parts)
    status = BuildStatus.PASSED if is_whole else BuildStatus.UNKNOWN
    total = count(sum(len(pages) for _, pages in parts), "file" if parts[0][0].is_loose else "page")
    about = f"{CHECKER} of {total}, which is no compiler"
    status = BuildStatus.FAILED if diagnostics else status
    return Verdict(status, about, tuple(diagnostics), tuple(filter(None, notes)))


def _unchecked(names: Iterable[str]) -> str:
    distinct = list({each.upper(): each for each in names}.values())
    return _some("unchecked, since a library may declare them", distinct, ", ")


def _some(heading: str, items: Sequence[str], separator: str = "; ") -> str:
    more = f" and {len(items) - _MAX_NAMED} more" if len(items) > _MAX_NAMED else ""
    return f"{heading}: {separator.join(items[:_MAX_NAMED])}{more}" if items else ""
