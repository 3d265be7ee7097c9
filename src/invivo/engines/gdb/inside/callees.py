"""Which function a call means: by its name, its receiver's class, and its arguments' types."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import gdb

from . import access, instances, locations, memory, names, rust_names, symbols
from .call_arguments import Callee, distance
from .console import console
from .function_places import last_part
from .interpreter import Interpreter
from .problems import BadValueError
from .records import RECORDS, bare, pointer_to
from .values import type_name

_MAX_VIRTUAL = 2000
_MAX_LISTED = 4
_MAX_WRAPPERS = 4
_CLONE = re.compile(r"\.(?:part|cold|isra|constprop|specialized|argprom)\b")
_THUNK = re.compile(r"^[\w -]+ thunk to ")

# The address to call, and the type of the function there.
_Code = tuple[int, gdb.Type]


class Finder:
    """Finds callees from the frame of an `interpreter`. `exported` are libraries' functions."""

    def __init__(self, interpreter: Interpreter, exported: dict[str, int]) -> None:
        self._interpreter = interpreter
        self._exported = exported

    def find(
        self,
        name: str,
        receiver: gdb.Value | None,
        arguments: list[gdb.Value],
        cast: gdb.Type | None,
    ) -> Callee:
        if receiver is not None:
            return self._method(name, _object_of(receiver), arguments)
        if (variable := self._variable(name)) is not None:
            if _is_a_function_pointer(variable):
                return _best(name, [_pointed_at(variable)], arguments)
            if bare(variable).code in RECORDS:
                return self._method("operator()", variable, arguments)
        if "this" in self._interpreter.locals:
            this = self._interpreter.locals["this"].value().dereference()
            if _declaring(this, name):
                return self._method(name, this, arguments)
        is_rust = self._interpreter.language == "rust"
        found = _in_rust(name) if is_rust else _described(name)
        own = [each for each in found if _this_of(each[1]) is None]
        # A library's debug information has private functions and resolvers of the same name.
        if own and not (name in self._exported and all(map(_is_in_a_library, own))):
            return _best(name, own, arguments)
        if address := self._exported.get(name):
            return _exported(name, address, arguments, cast)
        raise _no_code(name)

    def _variable(self, name: str) -> gdb.Value | None:
        try:
            return Interpreter.value(self._interpreter, {"node": "Name", "name": name, "scope": ""})
        except (BadValueError, gdb.error):
            return None

    def _method(self, name: str, receiver: gdb.Value, arguments: list[gdb.Value]) -> Callee:
        with suppress(BadValueError, gdb.error):
            if _is_a_function_pointer(member := access.member_of(receiver, name)):
                return _best(name, [_pointed_at(member)], arguments)
        wrapped: gdb.Value | None = receiver
        for _level in range(_MAX_WRAPPERS):
            if wrapped is None or bare(wrapped).code not in RECORDS:
                break
            if self._interpreter.language == "rust":
                if found := [x for x in _in_rust(name) if _takes_first(x[1], bare(wrapped))]:
                    return _best(name, found, [wrapped, *arguments])
            elif declared := _declaring(wrapped, name):
                part, is_virtual = declared
                if found := _methods(part, name, is_virtual):
                    return _best(name, found, arguments, this=part)
                break
            # A smart pointer passes the call on.
            wrapped = access.inside(wrapped)
        raise _no_code(f"{type_name(receiver.type.unqualified())}::{name}")


def _no_code(name: str) -> BadValueError:
    reasons = "misspelt, unused, inlined, cloned, or without debug information"
    return BadValueError(f"no code for `{name}`: {reasons}")


def _object_of(receiver: gdb.Value) -> gdb.Value:
    while bare(receiver).code == gdb.TYPE_CODE_PTR:
        if not int(receiver):
            raise BadValueError("the object is a null pointer")
        receiver = receiver.dereference()
    return receiver


def _is_a_function_pointer(value: gdb.Value) -> bool:
    kind = bare(value)
    is_pointer = kind.code == gdb.TYPE_CODE_PTR
    return is_pointer and kind.target().strip_typedefs().code == gdb.TYPE_CODE_FUNC


def _pointed_at(pointer: gdb.Value) -> _Code:
    if not int(pointer):
        raise BadValueError("the function pointer is null")
    return int(pointer), bare(pointer).target().strip_typedefs()


def _callable(addresses: Iterable[int], name: str) -> list[_Code]:
    """The whole functions of this name at these addresses. A clone has other parameters."""
    found = {}
    for function in (x.function for each in addresses for x in instances.instances_at(each)[-1:]):
        entry = instances.entry_of(function)
        is_whole = not _CLONE.search(symbols.linker_symbol(entry)[0])
        if is_whole and function.type is not None and last_part(function.name) == last_part(name):
            found[entry] = function.type
    return list(found.items())


def _described(name: str) -> list[_Code]:
    """One with exactly this name comes before those in a namespace."""
    found = locations.function_locations(name.removeprefix("::"))
    exact = [each for each in found if each["function"] == name.removeprefix("::")]
    return _callable((each["address"] for each in exact or found), name)


def _in_rust(name: str) -> list[_Code]:
    is_meant = rust_names.matcher(name)
    outermost = (instances.instances_at(each)[-1] for each in rust_names.addresses_of(name))
    return _callable([x.address for x in outermost if is_meant(x.function)], name)


def _is_in_a_library(code: _Code) -> bool:
    function = symbols.function_at(code[0])
    return function is not None and names.module_of_symbol(function) != names.PROGRAM


def _exported(name: str, address: int, arguments: list[gdb.Value], cast: gdb.Type | None) -> Callee:
    """An indirect function's address is that of a resolver, which returns the one to call."""
    function = symbols.function_at(address)
    if function and function.type and not function.symtab.filename.endswith((".S", ".s")):
        result = function.type.target().strip_typedefs()
        inner = result.target().strip_typedefs() if result.code == gdb.TYPE_CODE_PTR else result
        is_indirect = inner.code == gdb.TYPE_CODE_FUNC and not function.type.fields()
        found = _best(name, [(address, inner if is_indirect else function.type)], arguments)
        return found._replace(is_indirect=is_indirect)
    if cast is None:
        note = f"`{name}` has no debug information; cast its result, as in (int){name}(…)"
        raise BadValueError(note, "unsupported")
    described = console(f"whatis '{symbols.linker_symbol(address)[0]}'")
    return Callee(address, cast, [], arguments, is_indirect="gnu-indirect" in described)


def _this_of(function: gdb.Type) -> gdb.Type | None:
    fields = function.fields()
    is_a_method = fields and fields[0].artificial and fields[0].type is not None
    return fields[0].type.strip_typedefs().target() if is_a_method and fields[0].type else None


def _takes_first(function: gdb.Type, kind: gdb.Type) -> bool:
    first = next((each.type for each in function.fields()), None)
    if first is not None and first.code == gdb.TYPE_CODE_PTR:
        first = first.target()
    return first is not None and first.name == kind.name


def _declaring(record: gdb.Value, name: str) -> tuple[gdb.Value, bool] | None:
    """The part of an object whose class declares a method, and whether one of them is virtual."""
    kind = bare(record)
    if not kind.name:
        # gdb cannot name the class of a lambda.
        return (record, False) if name == "operator()" else None
    with suppress(gdb.error):
        members = console(f"ptype/r {kind.name}").splitlines()[1:]
        declared = re.compile(rf"(?<![\w~]){re.escape(name)}(?:\[abi:\w+\])?(?:<.*>)?\(")
        if lines := list(filter(declared.search, members)):
            return record, any(each.lstrip().startswith("virtual ") for each in lines)
    bases = (record[each] for each in kind.fields() if each.is_base_class)
    inherited = next(filter(None, (_declaring(each, name) for each in bases)), None)
    # Member templates, and the classes of a function, are not listed.
    return inherited or ((record, False) if _methods(record, name, is_virtual=False) else None)


def _methods(part: gdb.Value, name: str, is_virtual: bool) -> list[_Code]:
    kind = bare(part).unqualified()
    scope = f"{last_part(kind.name)}::" if kind.name and not kind.name.startswith("_") else ""
    addresses = [each["address"] for each in locations.function_locations(scope + name)]
    found = {}
    for code in _callable(addresses, name):
        if (this := _this_of(code[1])) is None:
            is_own = bool(scope)
        else:
            this = this.strip_typedefs().unqualified()
            is_own = this.name == kind.name if scope else this == kind
        if is_own:
            found[_overload(code[1])] = code
    if is_virtual:
        overrides = {_overload(code[1]): code for code in reversed(list(_in_vtable(part, name)))}
        if not overrides:
            raise BadValueError(
                f"the object's own `{name}` has no debug information", "unsupported"
            )
        found.update(overrides)
    return list(found.values())


def _overload(function: gdb.Type) -> tuple[object, ...]:
    this = _this_of(function)
    others = [
        str(x.type.strip_typedefs()) for x in function.fields() if x.type and not x.artificial
    ]
    return this is not None and this == this.const(), *others


def _in_vtable(part: gdb.Value, name: str) -> Iterator[_Code]:
    """A thunk there adjusts `this` by itself."""
    table = memory.word(int(pointer_to(part)))
    if not symbols.linker_symbol(table)[0].startswith(("vtable for", "construction vtable")):
        raise BadValueError("the object is not valid: not yet constructed, freed or corrupt")
    for slot in range(_MAX_VIRTUAL):
        address = memory.word(table + 8 * slot)
        symbol = symbols.linker_symbol(address)[0] if 0 < address < 1 << 47 else ""
        if not symbol or symbol.startswith(("typeinfo", "vtable")):
            return
        method = _THUNK.sub("", symbol)
        if last_part(method) == name:
            places = [address]
            if method != symbol:
                places = [each["address"] for each in locations.function_locations(method)]
            yield from ((address, kind) for _entry, kind in _callable(places, name)[:1])


def _best(
    name: str, found: list[_Code], arguments: list[gdb.Value], this: gdb.Value | None = None
) -> Callee:
    """As in C++: the overload that takes each argument at least as well as any other does."""
    viable: list[tuple[list[int], Callee]] = []
    for address, kind in found:
        parameters = [each.type for each in kind.fields() if each.type is not None]
        own = _this_of(kind)
        passed = arguments if this is None or own is None else [pointer_to(this), *arguments]
        has_room = len(passed) == len(parameters) or str(kind).endswith("...)")
        first = 0 if own is None else 1
        distances = [distance(x, y) for x, y in zip(passed[first:], parameters[first:])]
        if has_room and len(passed) >= len(parameters) and None not in distances:
            differs = (
                own is not None and this is not None and _is_const(own) != _is_const(this.type)
            )
            scores = [int(differs), *(each or 0 for each in distances)]
            viable.append((scores, Callee(address, kind.target(), parameters, passed)))
    best = [x for own, x in viable if all(a <= b for y, _x in viable for a, b in zip(own, y))]
    if len(best) == 1:
        return best[0]
    listed = " or ".join(_spelled(kind) for _address, kind in found[:_MAX_LISTED])
    if viable:
        raise BadValueError(
            f"`{name}` is ambiguous: it takes {listed}; cast or qualify", "unsupported"
        )
    given = ", ".join(type_name(each.type) for each in arguments)
    raise BadValueError(f"`{name}` takes {listed}, not ({given})", "unsupported")


def _is_const(kind: gdb.Type) -> bool:
    return kind.strip_typedefs() == kind.strip_typedefs().const()


def _spelled(function: gdb.Type) -> str:
    return f"({', '.join(type_name(x.type) for x in function.fields() if not x.artificial)})"
