"""A value in the memory of a suspended process that can be watched or changed."""

from dataclasses import dataclass
from typing import Any, Self

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.slots import Slot
from invivo.core.values import Value
from invivo.targets.api.protocols import Scope
from invivo.targets.native.port import Debuggee, FrameId

MAX_SIZE = 4096


@dataclass(frozen=True)
class MemoryLvalue:
    """One on a stack has an `owner`, a thread and a call, and means nothing once that returns."""

    debuggee: Debuggee
    target: str
    label: str
    slot: Slot
    owner: tuple[int, FrameId] | None = None
    writes_once = False

    @classmethod
    async def locate(
        cls, debuggee: Debuggee, target: str, expression: Expression, scope: Scope
    ) -> Self:
        """In a process that runs, only globals can be found."""
        slot, owner = await debuggee.locate(expression, scope)
        if not 0 < slot.size <= MAX_SIZE:
            what = f"`{expression.text}` has {slot.size} bytes, and the limit is 1 to {MAX_SIZE}"
            raise InvivoError(Code.TOO_LARGE, what, "Name a part of it")
        return cls(debuggee, target, expression.text, slot, owner)

    @classmethod
    async def reopen(
        cls, debuggee: Debuggee, target: str, label: str, locator: dict[str, Any]
    ) -> Self:
        """Find it again from its `locator`, to undo a change."""
        if locator.get("program") != debuggee.identity:
            what = f"{label} was changed in a program that is no longer the one under control"
            raise InvivoError(Code.STALE, what, "There is nothing to undo")
        if locator["owner"]:
            tid, call = locator["owner"][0], FrameId(*locator["owner"][1])
            if not await debuggee.is_live(tid, call):
                what = f"{label} was a local of {call.function}, which has returned"
                raise InvivoError(Code.STALE, what, "There is nothing to undo")
        return cls(debuggee, target, label, Slot(**locator["slot"]))

    @property
    def locator(self) -> dict[str, Any]:
        return {"program": self.debuggee.identity, "slot": vars(self.slot), "owner": self.owner}

    @property
    def content(self) -> bytes:
        return self.slot.extract(self._stored())

    async def read(self) -> bytes:
        return self.content

    async def write(self, content: bytes) -> None:
        slot = self.slot
        for address in (slot.address, slot.address + slot.stored_size - 1):
            permissions = self.debuggee.permissions(address)
            # The system would let a debugger write anywhere.
            if permissions[1:3] != "w-":
                kind = "code" if "x" in permissions else "read-only memory"
                what = f"{self.label} is in {kind}"
                raise InvivoError(Code.PERMISSION_DENIED, what, "Only writable data can be changed")
        self.debuggee.write(slot.address, slot.merge(self._stored(), content))

    async def parse(self, text: str) -> bytes:
        return self.slot.parse(text)

    async def show(self, content: bytes) -> Value:
        return self.slot.show(self.label, content)

    def _stored(self) -> bytes:
        stored = self.debuggee.read(self.slot.address, self.slot.stored_size)
        if len(stored) < self.slot.stored_size:
            what = f"{self.label} is at {self.slot.address:#x}, where there is no memory"
            raise InvivoError(Code.NOT_FOUND, what, "Check the pointers with `evaluate`")
        return stored


def not_in_memory(label: str, is_unreadable: bool, note: str | None) -> InvivoError:
    what = f"`{label}` has no place in memory: {note or 'it is optimised out'}"
    code = Code.NOT_FOUND if is_unreadable else Code.UNSUPPORTED
    return InvivoError(code, what, "Check it with `evaluate`")
