"""Builds a project with the real compiler: `ecl`, `eplc`, or the IDE with AutoLinker."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.shared_services import SharedServices
from invivo.core.text import clip, printable
from invivo.documents.model import BuildStatus, Verdict
from invivo.domains.epl.engine.library_index import installed
from invivo.domains.epl.engine.toolchain import windows_path
from invivo.engines.children import bytes_of, find_program
from invivo.formats.diagnostics import Diagnostic, Severity
from invivo.formats.encodings import decode_file

_SUFFIXES = {2: ".dll", 1000: ".ec", 10000: "", 11000: ".ec"}
_ECL_ERROR = re.compile(r"[(（]错误[:：](-\d+)[)）]\s*(.*)")
_IDE_MESSAGE = re.compile(r"(错误|警告) ?[(（](\d+)[)）] ?[:：]\s*(.*)")
_ECL_TIMEOUTS = "ecl -17", "ecl -18"
_MAX_DIAGNOSTICS, _LAST_LINES, _MAX_RESULT_BYTES = 200, 5, 16 << 20


async def build(shared: SharedServices, project: Path, target: int) -> Verdict | None:
    """Returns None if no compiler is configured. `target` is the project's kind, from its file."""
    table = shared.config.epl
    if table.compiler is None:
        return None
    start, product = _program(shared), project.with_suffix(_SUFFIXES.get(target, ".exe"))
    if os.path.normcase(product) == os.path.normcase(project):
        what = f"{printable(project.name)} is compiled already"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Build its source")
    path_of = windows_path if os.path.basename(start[0]).startswith("wine") else str
    before, about = _stamp(product), f"{table.compiler} on {printable(project.name)}"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        result = Path(folder, "result.json")
        arguments = _arguments(table.compiler, path_of(project), path_of(product), path_of(result))
        command, seconds = [*start, *arguments, *table.flags], shared.config.limits.build_timeout_s
        try:
            status, out, err = await bytes_of(command, seconds, cwd=project.parent)
        except InvivoError as error:
            if error.code is not Code.BUSY:
                raise
            note = "it may wait in a dialog; for a longer build, raise limits.build_timeout_s"
            about += f" did not finish in {seconds:g} s"
            return Verdict(BuildStatus.UNKNOWN, about, notes=(note,))
        report = _report(result)
    printed = f"{decode_file(out)}\n{decode_file(err)}"
    found = list(dict.fromkeys(_diagnostics(printed, report, printable(str(project)))))
    errors = [each for each in found if each.severity is Severity.ERROR]
    diagnostics = tuple(found[:_MAX_DIAGNOSTICS])
    last = [f"it printed: {x.strip()}" for x in printed.splitlines() if x.strip()][-_LAST_LINES:]
    if any(each.code in _ECL_TIMEOUTS for each in errors):
        return Verdict(BuildStatus.UNKNOWN, f"{about} timed out", diagnostics)
    if errors:
        return Verdict(BuildStatus.FAILED, about, diagnostics)
    if status not in ((0, 1) if table.compiler == "ecl" else (0,)):
        return Verdict(BuildStatus.FAILED, f"{about} exited with {status}", diagnostics, (*last,))
    if table.compiler == "ide" and report.get("ok") is not True:
        about += " left no result; is AutoLinker enabled in it?"
        return Verdict(BuildStatus.UNKNOWN, about, diagnostics, (*last,))
    if _stamp(product) in (None, before):
        about += f" reports success, but did not write {printable(product.name)}"
        return Verdict(BuildStatus.UNKNOWN, about, diagnostics, (*last,))
    return Verdict(BuildStatus.PASSED, about, diagnostics, product=printable(str(product)))


def _program(shared: SharedServices) -> list[str]:
    table, workspace = shared.config.epl, shared.policy.workspace
    usual = [str(x.parent / "e.exe") for x in installed()] if table.compiler == "ide" else []
    default = "e" if table.compiler == "ide" else f"{table.compiler}"
    name, *rest = table.command or usual or [default]
    is_a_path = bool(os.path.dirname(name))
    found = str(workspace / os.path.expanduser(name)) if is_a_path else find_program(name)
    if not found or not os.path.isfile(found):
        what = f"the compiler {printable(name)} is not there"
        raise InvivoError(Code.ENGINE_MISSING, what, "Give its path as epl.command in invivo.toml")
    return [found, *rest]


def _arguments(compiler: str, source: str, product: str, result: str) -> list[str]:
    if compiler == "ecl":
        return ["make", source, product]
    if compiler == "eplc":
        return [source, "/o", product]
    return [
        *(source, "--autolinker-headless-compile", "--autolinker-target", "auto"),
        *("--autolinker-output", product, "--autolinker-result", result),
    ]


def _report(file: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, RecursionError), file.open("rb") as opened:
        return _table(json.loads(decode_file(opened.read(_MAX_RESULT_BYTES))))
    return {}


def _diagnostics(printed: str, report: dict[str, Any], file: str) -> Iterator[Diagnostic]:
    """The compiler's messages, then the wrapper's. The IDE's rows are not lines of a page."""
    compiled = _table(report.get("compile_result"))
    lines = f"{compiled.get('output_window_text', '')}\n{printed}".splitlines()
    page, text = compiled.get("caret_page_name"), str(compiled.get("caret_line_text", "")).strip()
    place = f"   (in {page}, at `{clip(text, 120)}`)" if page and text else ""
    own = [found.groups() for x in lines if (found := _IDE_MESSAGE.match(x.strip()))]
    for word, number, message in own:
        if word == "错误":
            yield Diagnostic(Severity.ERROR, message + place, file, code=number)
        else:
            yield Diagnostic(Severity.WARNING, message, file, code=number)
    for found in filter(None, map(_ECL_ERROR.search, lines)):
        yield Diagnostic(Severity.ERROR, found[2].strip(), file, code=f"ecl {found[1]}")
    if report.get("ok") is False and not any(word == "错误" for word, *_ in own):
        yield Diagnostic(Severity.ERROR, f"{report.get('error') or 'it failed'}{place}", file)


def _table(item: object) -> dict[str, Any]:
    return item if isinstance(item, dict) else {}


def _stamp(file: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = file.stat()
        return status.st_mtime_ns, status.st_size, status.st_ino
    return None
