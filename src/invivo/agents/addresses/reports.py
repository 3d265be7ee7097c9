"""`report://`: the stored reports, each without the limit of an answer, and their output."""

from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Policy
from invivo.core.redaction import Redactor, redact
from invivo.core.text import to_text
from invivo.diagnose.masked_output import OutputMasker
from invivo.targets.common.archive import Archive

MAX_LISTED = 50
_WHOLE = 1 << 22


def text(archive: Archive, policy: Policy, path: str) -> str:
    """The text at a path, redacted again: the server that stored it may have hidden less."""
    if not (steps := list(filter(None, path.split("/")))):
        lines = (f"{address}   {gist}" for address, gist in listed(archive, policy).items())
        return "\n".join(lines) or "no reports"
    record = archive.get(steps[0])
    if steps[1:] == ["output"]:
        output = OutputMasker(Redactor(policy.secrecy)).mask(record.output())
        return "\n".join(f"({x.text})" if x.stream == "gap" else x.text for x in output)
    if steps[1:]:
        what = f"a report has no `{'/'.join(steps[1:])}`"
        raise InvivoError(Code.NOT_FOUND, what, f"Use report://{record.id}, or its /output")
    return to_text(redact(record.report(), policy.secrecy), _WHOLE, str(policy.workspace))


def listed(archive: Archive, policy: Policy) -> dict[str, str]:
    """The newest reports, each with its first line."""
    gists = {}
    for record in archive.recent(MAX_LISTED):
        try:
            whole = to_text(redact(record.report(), policy.secrecy), 1024)
        except InvivoError as error:
            whole = error.what
        gists[f"report://{record.id}"] = whole.partition("\n")[0].partition("   report ")[0]
    return gists


def addresses(archive: Archive) -> list[str]:
    records = archive.recent(MAX_LISTED)
    return [f"report://{each.id}{part}" for each in records for part in ("", "/output")]
