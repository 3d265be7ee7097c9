"""The files that commands write beside their answers."""

import base64
from contextlib import suppress
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Policy
from invivo.core.redaction import redact
from invivo.core.state import state_folder
from invivo.core.storage import Storage
from invivo.core.text import printable
from invivo.frontends.monitor.report import standalone
from invivo.targets.api.report import Report
from invivo.targets.common.archive import Archive


def write_report(path: Path, report: Report, policy: Policy) -> None:
    output, excerpts = list(report.output_tail), {}
    # A stored report has more of the output, and of the source.
    with suppress(InvivoError):
        record = Archive(Storage(state_folder(), 0), policy.workspace).get(report.id or "")
        output = redact(record.output(), policy.secrecy)
        excerpts = record.excerpts()
    _write(path, standalone(report, output, excerpts, policy).encode(errors="backslashreplace"))


def write_picture(path: Path, png: str) -> None:
    _write(path, base64.b64decode(png))


def _write(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        what = f"cannot write {printable(str(path))}: {error.strerror}"
        raise InvivoError(Code.STORAGE_FAILED, what, "Give another path") from None
