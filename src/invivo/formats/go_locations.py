"""Finds the parts of variables that optimised Go code has dropped, from its DWARF.

The compiler keeps each word of a struct, slice or string only while it is needed.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.elf.elffile import ELFFile

_VARIABLES = "DW_TAG_variable", "DW_TAG_formal_parameter"
_INLINED = "DW_TAG_inlined_subroutine"
# Go's own attribute, which has a `reflect.Kind`.
_GO_KIND, _SLICE, _STRUCT = 0x2900, 23, 25


class GoLocations:
    """The location lists of one ELF program. Addresses are those of the file."""

    def __init__(self, path: str) -> None:
        self._dwarf: Any = None
        # Where the program's first function is, if it can be loaded at another address.
        self.movable_text: int | None = None
        with suppress(OSError, ELFError, DWARFError), open(path, "rb") as file:
            elf: Any = ELFFile(file)
            symbols = elf.get_section_by_name(".symtab") if elf["e_type"] == "ET_DYN" else None
            for each in (symbols and symbols.get_symbol_by_name("runtime.text")) or ():
                self.movable_text = each["st_value"]
            self._dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)

    def dropped(self, pc: int, inlined: int) -> frozenset[str]:
        """Paths such as `box.size`, and `cap(s)`, in the call that is inlined that deep at `pc`."""
        found: set[str] = set()
        with suppress(ELFError, DWARFError, LookupError):
            for variable in _variables(self._function_at(pc), inlined):
                if gaps := self._gaps(variable, pc):
                    declared = _declaration(variable)
                    own_type = declared.get_DIE_from_attribute("DW_AT_type")
                    found.update(_paths(_name(declared), own_type, 0, gaps))
        return frozenset(found)

    def _function_at(self, pc: int) -> Any:
        for unit in self._dwarf.iter_CUs() if self._dwarf else ():
            if self._covers(top := unit.get_top_DIE(), pc):
                # Parsing is slow, so it ends at the function. pyelftools keeps what it has parsed.
                for each in top.iter_children():
                    if "DW_AT_low_pc" in each.attributes and self._covers(each, pc):
                        return each
        raise LookupError(pc)

    def _covers(self, entry: Any, pc: int) -> bool:
        attributes = entry.attributes
        if ranges := attributes.get("DW_AT_ranges"):
            listed = self._dwarf.range_lists().get_range_list_at_offset(ranges.value, entry.cu)
            return any(_entries_at(listed, entry, pc))
        if "DW_AT_high_pc" not in attributes:
            return False
        low, high = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
        return bool(low <= pc < (high.value if high.form == "DW_FORM_addr" else low + high.value))

    def _gaps(self, variable: Any, pc: int) -> list[range]:
        location = variable.attributes.get("DW_AT_location")
        if location is None or location.form != "DW_FORM_sec_offset":
            return []
        listed = self._dwarf.location_lists().get_location_list_at_offset(location.value, variable)
        gaps, offset, is_placed = [], 0, False
        for entry in list(_entries_at(listed, variable, pc))[:1]:
            for operation in DWARFExprParser(variable.cu.structs).parse_expr(entry.loc_expr):
                if operation.op_name == "DW_OP_piece":
                    if not is_placed:
                        gaps.append(range(offset, offset + operation.args[0]))
                    offset += operation.args[0]
                is_placed = operation.op_name != "DW_OP_piece"
        return gaps


def _entries_at(listed: list[Any], owner: Any, pc: int) -> Iterator[Any]:
    start = owner.cu.get_top_DIE().attributes.get("DW_AT_low_pc")
    base = start.value if start else 0
    for each in listed:
        if hasattr(each, "base_address"):
            base = each.base_address
        elif each.begin_offset <= pc - (0 if each.is_absolute else base) < each.end_offset:
            yield each


def _variables(scope: Any, inlined: int) -> Iterator[Any]:
    for each in scope.iter_children():
        if each.tag not in _VARIABLES:
            yield from _variables(each, inlined - 1 if each.tag == _INLINED else inlined)
        elif inlined == 0:
            yield each


def _declaration(variable: Any) -> Any:
    origin = "DW_AT_abstract_origin"
    return variable.get_DIE_from_attribute(origin) if origin in variable.attributes else variable


def _name(entry: Any) -> str:
    return str(entry.attributes["DW_AT_name"].value.decode(errors="replace"))


def _paths(path: str, own_type: Any, start: int, gaps: list[range]) -> Iterator[str]:
    while own_type.tag == "DW_TAG_typedef":
        own_type = own_type.get_DIE_from_attribute("DW_AT_type")
    attributes = own_type.attributes
    size = attributes["DW_AT_byte_size"].value if "DW_AT_byte_size" in attributes else 8
    lost = [each for each in gaps if each.start < start + size and start < each.stop]
    kind = next(
        (x.value for name, x in attributes.items() if name in (_GO_KIND, "DW_AT_go_kind")), 0
    )
    if lost and kind == _STRUCT:
        for member in own_type.iter_children():
            offset = start + member.attributes["DW_AT_data_member_location"].value
            inner = member.get_DIE_from_attribute("DW_AT_type")
            yield from _paths(f"{path}.{_name(member)}", inner, offset, lost)
    elif lost:
        is_only_capacity = kind == _SLICE and lost[0].start >= start + size * 2 // 3
        yield f"cap({path})" if is_only_capacity else path
