"""Errors that affect one value. Its siblings still load."""

from invivo.core.values import Status, Value


class BadValueError(Exception):
    """A value cannot be read or decoded."""

    def __init__(self, note: str, status: Status = Status.UNREADABLE) -> None:
        super().__init__(note)
        self.note = note
        self.status = status

    def as_value(self, name: str, type_name: str = "") -> Value:
        return Value(name, type_name, self.status, note=self.note)


class CorruptError(BadValueError):
    """Memory breaks an invariant."""

    def __init__(self, finding: str) -> None:
        super().__init__(f"not valid: {finding}")


class UnknownLayoutError(BadValueError):
    """Debug information lacks a type or a member that a decoder needs."""

    def __init__(self, note: str) -> None:
        super().__init__(note, Status.UNSUPPORTED)


class UnknownNameError(BadValueError):
    """An expression uses a name that does not exist."""


class UnknownMemberError(UnknownNameError):
    """An object has no such member, in C++ or by reflection."""


def check(holds: object, finding: str) -> None:
    if not holds:
        raise CorruptError(finding)
