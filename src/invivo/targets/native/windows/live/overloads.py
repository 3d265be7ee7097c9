"""Chooses the function that a call in an expression means."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from invivo.core.text import clip
from invivo.formats.cpp_types import VOID, Type, TypeKind
from invivo.formats.pdb.types import Prototype
from invivo.targets.native.symbols.pdb import search
from invivo.targets.native.symbols.pdb.modules import Modules
from invivo.targets.native.symbols.pdb.typed import arithmetic, containers, objects, records
from invivo.targets.native.symbols.pdb.typed.interpreter import Interpreter
from invivo.targets.native.symbols.pdb.typed.objects import (
    BadValueError,
    MisfitError,
    Object,
    UnknownNameError,
)
from invivo.targets.native.windows import conventions
from invivo.targets.native.windows.live.position import Code
from invivo.targets.native.windows.live.tracing.functions import entry_locations

_LEADING_TO_AN_OBJECT = 4


class Candidate(NamedTuple):
    """A function that can be called. `this` points to the object of a method."""

    code: Code
    prototype: Prototype
    this: Object | None = None


def choose(
    modules: Modules,
    caller: Interpreter,
    name: str,
    receiver: Object | None,
    arguments: Sequence[Object],
) -> Candidate:
    """The overload whose parameters fit best. It is an error if two fit equally well."""
    found = _named(modules, caller, name, receiver)
    if not found:
        raise _no_code(name)
    costs = {x: cost for x in found if (cost := _cost(caller, x, arguments)) is not None}
    best = [each for each, cost in costs.items() if cost == min(costs.values())]
    if len({each.prototype.parameters[bool(each.this) :] for each in best}) != 1 or (
        len(best) > 1 and not best[0].this
    ):
        shapes = (", ".join(y.name for y in x.prototype.parameters[bool(x.this) :]) for x in found)
        listed = clip(" or ".join(f"({each})" for each in dict.fromkeys(shapes)), 200)
        problem = "several overloads fit" if best else "these arguments cannot be passed"
        raise MisfitError(f"{problem}: `{name}` takes {listed}")
    # Of two methods that differ only in `const`, that one changes nothing.
    chosen = max(best, key=lambda each: bool(each.this) and "const " in _this_name(each))
    code, prototype = chosen.code, chosen.prototype
    usual = conventions.locations(prototype, code.pointer_size, code.has_msvc_abi)[0]
    pairs = zip(entry_locations(code, usual), usual, strict=True)
    if any(x != y and (x or code.function.is_local) for x, y in pairs):
        raise MisfitError(f"the optimiser has changed how `{name}` takes its arguments")
    return chosen


def _this_name(candidate: Candidate) -> str:
    return candidate.prototype.parameters[0].name


def _named(
    modules: Modules, caller: Interpreter, name: str, receiver: Object | None
) -> list[Candidate]:
    if receiver is None:
        own = caller.own_object()
        if own and (found := _methods(modules, caller, name, own)):
            return found
        lists = (list(_functions(modules, each)) for each in caller.qualified(name))
        plain = ([x for x in each if not x.prototype.has_this] for each in lists)
        return next(filter(None, plain), [])
    for _level in range(_LEADING_TO_AN_OBJECT):
        is_record = receiver.type.kind is TypeKind.RECORD
        if is_record and (found := _methods(modules, caller, name, receiver)):
            return found
        try:
            receiver = containers.inside(caller.context, receiver)
        except MisfitError:
            break
    return []


def _methods(modules: Modules, caller: Interpreter, name: str, item: Object) -> list[Candidate]:
    """Those of the nearest class that has the name. A virtual one goes by the true class."""
    program = caller.program
    classes = [item.type, *(x[-1].type for x in records.paths(item.type) if x[-1].is_base)]
    if not any(name in each.body.methods for each in classes):
        return []
    if item.address == 0:
        raise BadValueError("the object is a null pointer")
    if any(name in each.body.virtual_methods for each in classes):
        item = records.most_derived(program, item)
        table = objects.integer_of(program, item.part(VOID.pointer(program.pointer_size), 0))
        if not any(arithmetic.is_same(item.type, x) for x in program.classes_with_vtable(table)):
            raise BadValueError("the object's true class is not known, so neither is its method")
    paths = ((), *(x for x in records.paths(item.type) if x[-1].is_base))
    owners = (records.along(program, item, path) if path else item for path in paths)
    owner = next(each for each in owners if name in each.type.body.methods)
    whole_name, this = (
        f"{objects.plain_name(owner.type.name)}::{name}",
        objects.pointer_to(program, owner),
    )
    if not (found := list(_functions(modules, whole_name))):
        raise _no_code(whole_name)
    return [x._replace(this=_adjusted(this, x)) if x.prototype.has_this else x for x in found]


def _no_code(name: str) -> UnknownNameError:
    return UnknownNameError(f"the program has no code for `{name}`: misspelt, unused or inlined")


def _adjusted(this: Object, method: Candidate) -> Object:
    """MSVC passes an override the address of the base that declared the method."""
    address = int.from_bytes(this.data, "little") + method.prototype.this_offset
    return objects.made(method.prototype.parameters[0], address)


def _functions(modules: Modules, name: str) -> Iterator[Candidate]:
    for module in modules.searched():
        for own, address, record in search.functions(module, name) if module.pdb else ():
            code = Code.at(module, address) if record else None
            # The pattern also matches the end of a longer name.
            is_it = own.removeprefix("`anonymous namespace'::").startswith(name)
            # The linker may have folded it with a function that has another type.
            if is_it and code and code.function == record and (prototype := code.prototype()):
                yield Candidate(code, prototype)


def _cost(caller: Interpreter, candidate: Candidate, arguments: Sequence[Object]) -> int | None:
    """How far the arguments are from the parameters. None if they cannot be passed."""
    parameters = candidate.prototype.parameters[bool(candidate.this) :]
    if len(parameters) != len(arguments) or candidate.prototype.is_variadic:
        return None
    costs = [_distance(caller, x, y) for x, y in zip(arguments, parameters, strict=True)]
    return None if None in costs else sum(filter(None, costs))


def _distance(caller: Interpreter, item: Object, kind: Type) -> int | None:
    if kind.kind is TypeKind.REFERENCE:
        kind = objects.target_of(caller.program, kind)
        if kind.kind is TypeKind.RECORD:
            return _as_a_class(item.type, kind)
    if kind.kind is TypeKind.RECORD:
        # Passing it would take its copy constructor.
        return None
    given = containers.as_scalar(caller.context, item)
    if kind.kind is TypeKind.POINTER:
        if given.type.kind not in arithmetic.ADDRESSES:
            is_zero = given.type.is_integral and given.address is None and not any(given.data)
            return 3 if is_zero else None
        if TypeKind.VOID in (kind.target.kind, given.type.target.kind):
            return 2
        return _as_a_class(given.type.target, kind.target)
    if not (arithmetic.is_arithmetic(kind) and arithmetic.is_arithmetic(given.type)):
        return None
    if arithmetic.is_same(given.type, kind):
        return 0
    is_promotion = given.type.size < kind.size and kind.name in ("int", "double")
    return 1 if is_promotion and kind.is_integral == given.type.is_integral else 2


def _as_a_class(given: Type, wanted: Type) -> int | None:
    if arithmetic.is_same(given, wanted):
        return 0
    return 1 if records.base_paths(given, wanted.name) else None
