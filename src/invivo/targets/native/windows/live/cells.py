"""Memory of a controlled process that can be watched or changed."""

from dataclasses import dataclass
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.slots import Slot
from invivo.core.values import Status
from invivo.formats.cpp_types import TypeKind
from invivo.targets.api.protocols import Scope
from invivo.targets.native.lvalues import LARGEST, SlotLvalue, check_size, outlived, placeless
from invivo.targets.native.symbols.pdb.typed.objects import BadValueError
from invivo.targets.native.symbols.pdb.typed.specifiers import slot_of
from invivo.targets.native.windows.live.member import Debuggee
from invivo.targets.native.windows.live.position import FAR, FrameId, call_of, near_levels


@dataclass(frozen=True)
class MemoryCell(SlotLvalue):
    """One on a stack has an `owner`, a thread and a call, and means nothing once that returns."""

    member: Debuggee
    target: str
    label: str
    slot: Slot
    owner: tuple[int, FrameId] | None = None

    @property
    def locator(self) -> dict[str, Any]:
        return {"program": _identity(self.member), "slot": vars(self.slot), "owner": self.owner}

    @property
    def is_live(self) -> bool:
        if self.owner is None:
            return True
        tid, call = self.owner
        state = self.member.image.state_of(tid)
        calls = list(map(call_of, near_levels(self.member.unwinder(), state)))
        return call in calls or (len(calls) == FAR and calls[-1].base < call.base)

    def _peek(self, address: int, size: int) -> bytes:
        return self.member.image.read(address, size)

    def _poke(self, address: int, data: bytes) -> None:
        try:
            self.member.image.process.write(address, data)
        except OSError as error:
            what = f"{self.label} was not written: {error.strerror}"
            raise InvivoError(Code.PERMISSION_DENIED, what, "Check it with `evaluate`") from None

    def _permissions(self, address: int) -> str:
        return self.member.image.protection(address) or "---"


def locate(member: Debuggee, target: str, expression: Expression, scope: Scope) -> MemoryCell:
    """In a process that runs, only globals can be found."""
    unwinder, tid, level, _frame = member.reader.enter_if_meant(scope)
    try:
        item = unwinder.interpreter(level).value(expression.tree)
        if item.address is None or item.type.kind is TypeKind.FUNCTION:
            raise BadValueError("it is in a register, or is no variable", Status.UNSUPPORTED)
    except BadValueError as error:
        raise placeless(expression.text, error.status is Status.UNREADABLE, error.note) from None
    check_size(expression.text, item.type.size)
    owner = None
    if tid and level:
        state = next(each for each in unwinder.snapshot.threads if each.id == tid)
        # Its arguments are in its caller's frame, and are its own all the same.
        is_named = level.activation and any(
            x.name == expression.text and not x.fixed for x in level.activation.variables
        )
        around = (
            x
            for x in near_levels(unwinder, state)
            if state.registers["rsp"] <= item.address < (x.physical.base or 0)
        )
        found = (
            level
            if is_named and state.registers["rsp"] <= item.address < call_of(level).base + LARGEST
            else next(around, None)
        )
        owner = (tid, call_of(found)) if found else None
    return MemoryCell(member, target, expression.text, slot_of(item), owner)


def reopen(member: Debuggee, target: str, label: str, locator: dict[str, Any]) -> MemoryCell:
    owner = locator["owner"] and (locator["owner"][0], FrameId(*locator["owner"][1]))
    cell = MemoryCell(member, target, label, Slot(**locator["slot"]), owner)
    if locator.get("program") != _identity(member):
        raise outlived(label)
    if not cell.is_live:
        raise outlived(label, owner[1].function)
    return cell


def _identity(member: Debuggee) -> str:
    return f"{member.pid}-{member.image.process.started}"
