"""The four answers of `symbols`."""

from dataclasses import dataclass

from invivo.answers.formatting import joined
from invivo.core.text import Page, clip, count, render
from invivo.targets.api.model import Layout, LayoutField, Matches, Module, Place, Symbol
from invivo.targets.common.source_maps import LoadedMap


@dataclass(frozen=True)
class ModuleList:
    """All modules of a target, to be shown from `offset` on."""

    modules: tuple[Module, ...]
    offset: int = 0


@dataclass(frozen=True)
class TypeLayout:
    """A type's layout, to be shown from member `offset` on."""

    layout: Layout
    offset: int = 0


@render.register
def _(result: ModuleList, page: Page) -> None:
    def lines(module: Module) -> list[str]:
        separate = f" from {page.path(module.debug_file)}" if module.debug_file else ""
        state = module.note or f"debug information: {module.debug_info}{separate}"
        return [f"  {module.start:#x} {page.path(module.path)}   {state}"]

    page.add(count(len(result.modules), "module"))
    rest = result.modules[result.offset :]
    page.add_slice(rest, lines, result.offset, len(rest))


@render.register
def _(result: Matches, page: Page) -> None:
    def lines(symbol: Symbol) -> list[str]:
        address = "" if symbol.address is None else hex(symbol.address)
        where = f"{page.path(symbol.file)}:{symbol.line}" if symbol.line else symbol.module
        # A C++ function's name already has its parameters.
        kind = symbol.kind if not symbol.type or "(" in symbol.name else clip(symbol.type, 80)
        return ["  " + joined("   ", clip(symbol.name, 200), kind, address, where)]

    page.add_notes(result.notes)
    page.add(count(result.total, "match", "matches"))
    page.add_slice(result.symbols, lines, result.offset, result.total - result.offset)


@render.register
def _(result: TypeLayout, page: Page) -> None:
    layout = result.layout
    name = f"{layout.kind} {layout.name.removeprefix(f'{layout.kind} ')}"
    page.add(f"{name.strip()}: {count(layout.size, 'byte')}")
    entries = [_member(each) for each in layout.members]
    entries += [f"  {constant} = {value}" for constant, value in layout.constants]
    rest = entries[result.offset :]
    page.add_slice(rest, lambda each: [each], result.offset, len(rest))


@render.register
def _(result: Place, page: Page) -> None:
    where = f"{page.path(result.file)}:{result.line}" if result.file else ""
    page.add(f"{result.address:#x}: " + joined("   ", result.symbol, where, result.region))


@render.register
def _(result: LoadedMap, page: Page) -> None:
    page.add_notes(f"{page.path(x)} has changed, so it gets no lines" for x in result.stale[:5])
    ranges, files = count(result.entries, "range"), count(result.files, "file")
    page.add(f"mapped {page.path(result.module)}: {ranges} in {files}")


def _member(member: LayoutField) -> str:
    offset = "virtual" if member.offset is None else f"+{member.offset}"
    if member.bit_size:
        last = member.bit_offset + member.bit_size - 1
        return f"  {offset:<6} {member.name}: {member.type}   bits {member.bit_offset}..{last}"
    name = "base" if member.base else member.name or "(unnamed)"
    return f"  {offset:<6} {name}: {clip(member.type, 120)}   {member.size} B"
