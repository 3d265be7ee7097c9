"""The answer of `read_memory`."""

from dataclasses import dataclass

from invivo.core.text import Page, count, render
from invivo.core.values import Status

ROW = 16


@dataclass(frozen=True)
class MemoryBlock:
    """A read of `size` bytes. `hex` holds them up to the first unreadable one."""

    address: int
    size: int
    status: Status
    hex: str = ""


@render.register
def _(result: MemoryBlock, page: Page) -> None:
    data = bytes.fromhex(result.hex)

    def row(start: int) -> list[str]:
        part = data[start : start + ROW]
        text = "".join(chr(each) if 32 <= each < 127 else "." for each in part)
        return [f"{result.address + start:#x}  {part.hex(' '):<{3 * ROW}} |{text}|"]

    def rest(shown: int) -> str:
        left = count(result.size - shown * ROW, "more byte")
        return f"… {left}: address={result.address + shown * ROW:#x}"

    if page.add_each(range(0, len(data), ROW), row, rest) and len(data) < result.size:
        missing = count(result.size - len(data), "byte")
        page.add(f"{result.address + len(data):#x}  <{result.status}: {missing}>")
