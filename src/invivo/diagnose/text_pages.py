"""Masks a page of a long string, using the text before and after it in the target."""

import dataclasses
from collections.abc import Awaitable, Callable

from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Secrecy
from invivo.core.redaction import MASK, Redactor
from invivo.core.redaction.looks import is_secret
from invivo.core.redaction.names import hint_in
from invivo.core.redaction.spans import masked, split
from invivo.core.values import Kind, Limits, Status, Value
from invivo.targets.api.model import Reading

# How far before a page the name or the start of a secret is looked for, and how far after it.
MAX_BEFORE, MAX_AFTER = 8192, 256


async def masked_page(
    read: Callable[[Limits], Awaitable[Reading]], limits: Limits, redactor: Redactor
) -> Reading:
    reading = await read(limits)
    strings = [each for each in reading.values if _is_a_string(each)]
    is_rest = any(each.offset for each in strings)
    is_short = limits.text < MAX_AFTER and any(each.next_offset is not None for each in strings)
    if redactor.secrecy is not Secrecy.HIDE_SECRETS or not (is_rest or is_short):
        return reading

    async def texts(offset: int, length: int) -> list[str]:
        if not length:
            return [""] * len(reading.values)
        found = await read(Limits(depth=0, offset=offset, items=1, text=length))
        return [x.text if _is_a_string(x) and x.offset == offset else "" for x in found.values]

    start = max(limits.offset - MAX_BEFORE, 0)
    before = await texts(start, limits.offset - start)
    after = await texts(limits.offset + limits.text, MAX_AFTER if is_short else 0)
    parts = zip(before, reading.values, after, strict=True)
    return dataclasses.replace(reading, values=tuple(_masked(*x, redactor) for x in parts))


def for_one_reading(limits: Limits) -> Limits:
    """Limits for which no text around a page is needed, since a call must not be repeated."""
    if limits.offset:
        what = "`offset` does not go with `calls`: each page would run the code again"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Raise `limit`, or take a slice of the result")
    return dataclasses.replace(limits, text=max(limits.text, MAX_AFTER))


def _is_a_string(value: Value) -> bool:
    return value.kind in (Kind.TEXT, Kind.BYTES) and value.status is Status.OK


def _masked(before: str, page: Value, after: str, redactor: Redactor) -> Value:
    if not _is_a_string(page) or not page.text:
        return page
    before = before if page.offset else ""
    whole = before + page.text + after
    if is_secret(hint_in(page.name), whole):
        return dataclasses.replace(page, text=MASK)
    spans = redactor.spans(whole, is_cut=page.next_offset is not None)
    (own,) = split(spans, [len(before)], [len(page.text)])
    return dataclasses.replace(page, text=masked(page.text, own))
