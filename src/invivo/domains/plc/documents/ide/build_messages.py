"""Turns the IDE's messages into a build result. It passes only if the compiler counts no errors."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from invivo.documents.model import BuildStatus, Verdict
from invivo.documents.protocols import Address
from invivo.domains.plc.engine.snapshot import Snapshot
from invivo.domains.plc.formats.st.lexer import NAME
from invivo.domains.plc.formats.st.pages import Kind, split
from invivo.formats.diagnostics import Diagnostic, Severity

_SEVERITIES = {"FatalError": Severity.ERROR, "Error": Severity.ERROR, "Warning": Severity.WARNING}
_REMARKS = "Information", "Text"
# In every language, the number of errors comes first and that of warnings second.
_SUMMARY = re.compile(r"(?:^(?:构建|编译)完成|\w -- )\D*(\d+)\D+\d+")
_PLACE = re.compile(r"\D*(\d+)(?:\D+(\d+))?.*\((Decl|Impl)\)\s*$")
_CALLED = Kind.PROGRAM, Kind.FUNCTION_BLOCK, Kind.FUNCTION


def verdict(file: Path, reply: dict[str, Any]) -> Verdict:
    snapshot = Snapshot.of(reply)
    found: dict[Diagnostic, None] = {}
    for run in reply["runs"]:
        messages = [each for step in run["steps"] for each in step]
        own = [_diagnostic(file, snapshot, x) for x in messages if x["severity"] not in _REMARKS]
        if not any(each.severity is Severity.ERROR for each in own) and (doubt := _doubt(run)):
            own.append(Diagnostic(Severity.ERROR, f"{run['name']}: {doubt}", str(file)))
        found |= dict.fromkeys(own)
    has_failed = any(each.severity is Severity.ERROR for each in found)
    about = f"the IDE's compiler, for {', '.join(each['name'] for each in reply['runs'])}"
    unused = ", ".join(_unused(snapshot)[:12]) if snapshot.project.calls else ""
    notes = (f"the IDE compiles only what is used, and no text uses {unused}",) if unused else ()
    status = BuildStatus.FAILED if has_failed else BuildStatus.PASSED
    return Verdict(status, about, (*found,), notes)


def _doubt(run: dict[str, Any]) -> str:
    steps = [[x["text"] for x in step if x["is_of_the_build"]] for step in run["steps"]]
    counts = [int(x[1]) for step in steps for text in step if (x := _SUMMARY.search(text))]
    if not all(steps) or not counts:
        return "the IDE gave no summary of its build, so nothing proves that it has no errors"
    return f"the IDE counts {max(counts)} errors, and lists none" if any(counts) else ""


def _diagnostic(file: Path, snapshot: Snapshot, message: dict[str, Any]) -> Diagnostic:
    severity, text = _SEVERITIES.get(message["severity"]), message["text"]
    text = text if severity else f"of the unknown severity {message['severity']}: {text}"
    page, place = snapshot.pages.get(message["object"]), _PLACE.match(message["position"])
    line = column = None
    if page and place and not (page.unread and place[3] == "Impl"):
        line = int(place[1])
        if place[3] == "Impl":
            line += split(page.text).implementation_offset
        column = int(place[2]) if place[2] else None
    elif not page and (item := snapshot.items.get(message["object"])):
        text = f"{item.name}: {text}"
    address = Address(file, page.name if page else "")
    return Diagnostic(severity or Severity.ERROR, text, str(address), line, column, message["code"])


def _unused(snapshot: Snapshot) -> list[str]:
    users: Counter[str] = Counter(x.program.upper().split(".")[0] for x in snapshot.project.calls)
    for page in snapshot.project.pages:
        users.update(set(NAME.findall(page.text.upper())) - {page.path[0].upper()})
    pous = (each.path[0] for each in snapshot.project.pages if each.kind in _CALLED)
    return [each for each in pous if not users[each.upper()]]
