"""Memory of a held process that can be watched or changed."""

import hashlib
from dataclasses import dataclass
from typing import Any

from invivo.core.expressions import Expression, nodes
from invivo.core.slots import Slot
from invivo.formats.linux import mapping_at
from invivo.targets.api.protocols import Scope
from invivo.targets.native.linux.control.debuggee import Debuggee
from invivo.targets.native.linux.control.position import FrameId
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.lvalues import SlotLvalue, check_size, outlived, placeless
from invivo.targets.native.symbols.gdb import evaluation


@dataclass(frozen=True)
class MemoryCell(SlotLvalue):
    """A cell on a stack belongs to a call in a thread, and means nothing once that has returned."""

    process: LiveProcess
    target: str
    label: str
    slot: Slot
    owner: tuple[int, FrameId] | None = None

    @property
    def locator(self) -> dict[str, Any]:
        return {"program": _identity(self.process), "slot": vars(self.slot), "owner": self.owner}

    def _peek(self, address: int, size: int) -> bytes:
        return self.process.read(address, size)

    def _poke(self, address: int, data: bytes) -> None:
        self.process.write(address, data)

    def _permissions(self, address: int) -> str:
        mapping = mapping_at(self.process.mappings(), address)
        return mapping.permissions if mapping else "---"


async def locate(
    debuggee: Debuggee, target: str, expression: Expression, scope: Scope
) -> MemoryCell:
    """In a process that is not held, only globals can be found."""
    reader, frame, position = debuggee.reader, None, None
    if not debuggee.process.running:
        _snapshot, unwinder, tid, chosen = await debuggee.target.enter(scope)
        frame, position = chosen.index, await debuggee.position(unwinder, far=True)
    request = {"tree": nodes.to_data(expression.tree), "frame": frame}

    async def ask(**names: Any) -> list[dict[str, Any]]:
        return [await reader.ask("locate", **request, **names)]

    (found,) = await evaluation.with_names(debuggee.target.index, [expression], ask)
    if "status" in found:
        raise placeless(expression.text, found["status"] == "unreadable", found.get("note"))
    slot = Slot(**found)
    check_size(expression.text, slot.size)
    call = position and position.owner_of(slot.address)
    return MemoryCell(
        debuggee.process, target, expression.text, slot, (tid, call) if call else None
    )


async def reopen(
    debuggee: Debuggee, target: str, label: str, locator: dict[str, Any]
) -> MemoryCell:
    if locator.get("program") != _identity(debuggee.process):
        raise outlived(label)
    if locator["owner"]:
        tid, call = locator["owner"][0], FrameId(*locator["owner"][1])
        if not await debuggee.is_live(tid, call):
            raise outlived(label, call.function)
    return MemoryCell(debuggee.process, target, label, Slot(**locator["slot"]))


def _identity(process: LiveProcess) -> str:
    """Differs after an exec too, which brings new addresses."""
    return f"{process.pid}-{process.started}-{hashlib.sha256(process.auxv()).hexdigest()[:16]}"
