"""What changed in a frame's variables between two stops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from invivo.core.values import Kind, Status, Value


@dataclass(frozen=True)
class Difference:
    """A value that changed, named by its whole path. A new variable has no `before`."""

    after: Value
    before: Value | None = None


def differences(earlier: Sequence[Value], now: Sequence[Value]) -> list[Difference]:
    before = {each.name: each for each in earlier if not each.uninitialised}
    initialised = (each for each in now if not each.uninitialised)
    return [x for each in initialised for x in _compare(each.name, before.get(each.name), each)]


def _compare(path: str, old: Value | None, new: Value, joiner: str = ".") -> Iterator[Difference]:
    # In optimised code, values come and go without the program changing them.
    if old == new or new.status is Status.OPTIMIZED_OUT:
        return
    if old is None or not _same_shape(old, new):
        yield Difference(replace(new, name=path), old and replace(old, name=path))
        return
    for old_part, part in zip(old.children, new.children, strict=True):
        if new.kind is Kind.POINTER:
            pointee = path if part.kind is Kind.RECORD else f"(*{path})"
            yield from _compare(pointee, old_part, part, "->")
        else:
            separator = joiner if new.kind is Kind.RECORD else ""
            yield from _compare(f"{path}{separator}{part.name}", old_part, part)


def _same_shape(old: Value, new: Value) -> bool:
    """Whether only parts differ. A map is shown whole, since its keys are values too."""

    def shape(value: Value) -> object:
        size = value.total, len(value.children)
        return value.kind, value.status, value.freed, value.text, value.summary, size

    return bool(new.children) and new.kind is not Kind.MAP and shape(old) == shape(new)
