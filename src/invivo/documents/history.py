"""What a change in the journal did to documents, as a diff."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from invivo.core.errors import InvivoError
from invivo.core.journal import Entry
from invivo.documents.alignment import align, gaps
from invivo.documents.changing import addresses
from invivo.documents.display import show_line, without_id
from invivo.documents.manager import DocumentManager
from invivo.documents.protocols import Address
from invivo.documents.secrets import Secrets
from invivo.documents.steps import Kind, Put
from invivo.formats.text_files import body

_CONTEXT, _WIDTH = 3, 400


class DiffLine(NamedTuple):
    """A line of a diff, with its old and new numbers. One with neither stands for a gap."""

    before: int | None
    after: int | None
    text: str = ""


def diffs(manager: DocumentManager, entry: Entry) -> Iterator[tuple[str, Iterator[DiffLine]]]:
    """For each document that is text, its name and its lines."""
    puts = [each for each in manager.transactions.steps_of(entry) if isinstance(each, Put)]
    removed = (Address(x.path) for x in puts if x.old and x.old.kind is Kind.FILE and not x.new)
    # A change that an IDE made has no contents here.
    for address in (*addresses(entry, "revised"), *removed) if puts else ():
        with suppress(InvivoError, OSError):
            before, after = manager.versions(puts, address)
            yield manager.path_policy.name(address), _lines(manager, address, before, after)


def _lines(
    manager: DocumentManager, address: Address, old: list[str], new: list[str]
) -> Iterator[DiffLine]:
    secrets_before = Secrets(old, address.file.name, manager.redactor)
    secrets_after = secrets_before.after(new)

    def was(at: int) -> str:
        return show_line(body(old[at]), secrets_before.to_mask(at), 0, _WIDTH, without_id)

    def became(at: int) -> str:
        return show_line(body(new[at]), secrets_after.to_mask(at), 0, _WIDTH, without_id)

    def kept(start: int, stop: int, shift: int) -> Iterator[DiffLine]:
        return (DiffLine(at + 1, at + shift + 1, was(at)) for at in range(start, stop))

    done = shift = trailing = 0
    for went, came in gaps(align(old, new), len(old), len(new)):
        middle = min(done + trailing, went.start)
        yield from kept(done, middle, shift)
        if went.start - _CONTEXT > middle and trailing:
            yield DiffLine(None, None)
        yield from kept(max(went.start - _CONTEXT, middle), went.start, shift)
        yield from (DiffLine(at + 1, None, was(at)) for at in went)
        yield from (DiffLine(None, at + 1, became(at)) for at in came)
        done, shift, trailing = went.stop, came.stop - went.stop, _CONTEXT
    yield from kept(done, min(done + trailing, len(old)), shift)
