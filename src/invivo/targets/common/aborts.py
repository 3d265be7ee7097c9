"""What a program printed as it aborted says why it did."""

import dataclasses
from collections.abc import Sequence

from invivo.formats import crash_output
from invivo.targets.api.model import Failure, FailureKind
from invivo.targets.api.report import Line


def with_last_words(failure: Failure, output: str) -> Failure:
    if failure.message:
        return failure
    if exception := crash_output.uncaught_exception(output):
        name, message = exception
        kind, summary = FailureKind.EXCEPTION, f"uncaught {name}"
        return dataclasses.replace(
            failure, kind=kind, summary=summary, identity=name, message=message
        )
    if failure.kind is not FailureKind.EXCEPTION and (
        assertion := crash_output.failed_assertion(output)
    ):
        kind, summary = FailureKind.ASSERTION, "assertion failed"
        return dataclasses.replace(
            failure, kind=kind, summary=summary, identity=assertion, message=assertion
        )
    return dataclasses.replace(failure, message=crash_output.terminate_reason(output))


def unexplained(lines: list[Line], failures: Sequence[Failure]) -> list[Line]:
    """The output without what the failures say already."""
    if not failures:
        return lines
    said = {"", *(part for each in failures for part in each.message.split("; "))}
    return [
        x
        for x in lines
        if x.text.strip() not in said and not crash_output.is_part_of_a_report(x.text)
    ]
