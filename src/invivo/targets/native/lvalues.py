"""A value in a process's memory that can be watched or changed, on any system."""

from abc import ABC, abstractmethod

from invivo.core.errors import Code, InvivoError
from invivo.core.slots import Slot
from invivo.core.values import Value

LARGEST = 4096


def check_size(label: str, size: int) -> None:
    if not 0 < size <= LARGEST:
        what = f"`{label}` has {size} bytes, and the limit is 1 to {LARGEST}"
        raise InvivoError(Code.TOO_LARGE, what, "Name a part of it")


def placeless(label: str, is_unreadable: bool, note: str | None) -> InvivoError:
    what = f"`{label}` has no place in memory: {note or 'it is optimised out'}"
    code = Code.NOT_FOUND if is_unreadable else Code.UNSUPPORTED
    return InvivoError(code, what, "Check it with `evaluate`")


def outlived(label: str, function: str | None = None) -> InvivoError:
    """The call of `function` that had the cell is gone, or else its whole program."""
    what = f"{label} was a local of {function}, which has returned"
    if function is None:
        what = f"{label} was changed in a program that is no longer the one under control"
    return InvivoError(Code.STALE, what, "There is nothing to undo")


class SlotLvalue(ABC):
    label: str
    slot: Slot
    writes_once = False

    @abstractmethod
    def _peek(self, address: int, size: int) -> bytes: ...

    @abstractmethod
    def _poke(self, address: int, data: bytes) -> None: ...

    @abstractmethod
    def _permissions(self, address: int) -> str:
        """Such as `rw-`."""

    @property
    def content(self) -> bytes:
        return self.slot.extract(self._stored())

    async def read(self) -> bytes:
        return self.content

    async def write(self, content: bytes) -> None:
        slot = self.slot
        for address in (slot.address, slot.address + slot.stored_size - 1):
            permissions = self._permissions(address)
            # The system would let a debugger write anywhere.
            if permissions[1:3] != "w-":
                kind = "code" if "x" in permissions else "read-only memory"
                what = f"{self.label} is in {kind}"
                raise InvivoError(Code.PERMISSION_DENIED, what, "Only writable data can be changed")
        self._poke(slot.address, slot.merge(self._stored(), content))

    async def parse(self, text: str) -> bytes:
        return self.slot.parse(text)

    async def show(self, content: bytes) -> Value:
        return self.slot.show(self.label, content)

    def _stored(self) -> bytes:
        stored = self._peek(self.slot.address, self.slot.stored_size)
        if len(stored) < self.slot.stored_size:
            what = f"{self.label} is at {self.slot.address:#x}, where there is no memory"
            raise InvivoError(Code.NOT_FOUND, what, "Check the pointers with `evaluate`")
        return stored
