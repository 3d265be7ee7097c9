"""Members, items and container queries, through smart pointers and natvis rules."""

from contextlib import suppress
from typing import Protocol

from invivo.core.text import clip
from invivo.formats.cpp_types import TypeKind
from invivo.targets.native.symbols.pdb.typed import arithmetic, keyed, objects, records
from invivo.targets.native.symbols.pdb.typed.objects import BadValueError, MisfitError, Object
from invivo.targets.native.symbols.pdb.typed.shapes import Entry, Items, Shown, Text, View, built_in

_MAX_WRAPPERS = 8


class Viewer(Protocol):
    """Applies natvis rules to the objects of one program."""

    program: objects.Program

    def view(self, item: Object, name: str = "") -> View | None:
        """Apply the first natvis rule that works, for the view of that name."""


def wrapped_by(view: View) -> Shown | None:
    """Return the one value that a rule shows, if it shows nothing else, as an atomic's does."""
    if len(view.summary) != 1 or isinstance(view.summary[0], str) or view.items:
        return None
    shown = view.summary[0][1]
    same = (isinstance(x, Shown) and x.item[1:] == shown.item[1:] for _, x in view.fields or ())
    return shown if all(same) else None


def as_scalar(viewer: Viewer, item: Object) -> Object:
    for _wrapper in range(_MAX_WRAPPERS):
        if (inner := _unwrapped(viewer, item)) is None:
            break
        item = inner
    return item


def inside(viewer: Viewer, item: Object) -> Object:
    inner = as_scalar(viewer, item)
    if inner.type.kind in arithmetic.ADDRESSES:
        return objects.followed(viewer.program, inner)
    if inner is item:
        raise MisfitError(f"{item.type.name} is no pointer, so it cannot be dereferenced")
    return inner


def member_of(viewer: Viewer, item: Object, name: str) -> Object:
    program, tried = viewer.program, item
    for _wrapper in range(_MAX_WRAPPERS):
        if item.type.kind in arithmetic.ADDRESSES:
            item = objects.followed(program, item)
            continue
        tried = item
        found = records.member(program, item, name)
        if found := found or records.member(program, records.most_derived(program, item), name):
            return found
        view = viewer.view(item)
        # What a rule shows under a name can be asked for by that name.
        for own, shown in (view.fields or ()) if view else ():
            if own.strip("[]") == name and isinstance(shown, Shown):
                return shown.item
        if (inner := _unwrapped(viewer, item)) is None:
            break
        item = inner
    if tried.type.kind is TypeKind.OPAQUE:
        raise MisfitError(f"no PDB defines {tried.type.name}")
    raise objects.UnknownNameError(f"{tried.type.name} has no member `{name}`")


def shape_of(viewer: Viewer, item: Object) -> Text | Items | None:
    for _wrapper in range(_MAX_WRAPPERS):
        if (view := viewer.view(item)) and (shape := view.text or view.items):
            return shape
        if view is None or (inner := _unwrapped(viewer, item)) is None:
            break
        item = inner
    return built_in(viewer.program, item)


def item_of(viewer: Viewer, whole: Object, key: Object) -> Object:
    program = viewer.program
    if whole.type.kind is TypeKind.RECORD and shape_of(viewer, whole) is None:
        whole = as_scalar(viewer, whole)
    # An array of one element at the end of a struct stands for any number.
    is_open = whole.type.kind is TypeKind.ARRAY and whole.type.size <= whole.type.target.size
    if whole.type.kind is TypeKind.POINTER or is_open:
        return objects.followed(program, whole, objects.integer_of(program, as_scalar(viewer, key)))
    shape = _required(viewer, whole)
    if isinstance(shape, Items) and shape.is_map:
        if entry := _find(viewer, shape, key):
            return entry.shown.item
        raise BadValueError("there is no such entry")
    index = objects.integer_of(program, as_scalar(viewer, key))
    length = shape.total if isinstance(shape, Items) else shape.length or shape.capacity
    if index >= 0 and (length is None or index < length):
        if isinstance(shape, Text):
            return shape.first.part(shape.first.type, index * shape.first.type.size)
        if entry := next(shape.entries(index), None):
            return entry.shown.item
    raise BadValueError(f"index {index} is out of range: the length is {_length(viewer, whole)}")


def range_of(viewer: Viewer, whole: Object, start: int, end: int) -> Object:
    if end <= start:
        raise MisfitError("the range is empty")
    first, last = (item_of(viewer, whole, objects.made("long long", x)) for x in (start, end - 1))
    if first.address is None or last.address != first.address + first.type.size * (end - 1 - start):
        raise MisfitError("these items are not contiguous; use `offset`")
    return Object(first.type.array(end - start), first.address)


def compare(viewer: Viewer, sign: str, left: Object, right: Object) -> bool:
    program = viewer.program
    are_pointers = left.type.kind is TypeKind.POINTER and right.type.kind is TypeKind.POINTER
    if not (are_pointers or left.type.is_integral or right.type.is_integral):
        first, second = shape_of(viewer, left), shape_of(viewer, right)
        if isinstance(first, Text) and isinstance(second, Text):
            return arithmetic.COMPARISONS[sign](first.whole(program), second.whole(program))
    both = (as_scalar(viewer, each) for each in (left, right))
    return bool(objects.integer_of(program, arithmetic.binary(program, sign, *both)))


def answer(viewer: Viewer, query: str, subject: Object, other: Object | None = None) -> Object:
    program = viewer.program
    match query, other:
        case "get", _:
            if inner := _unwrapped(viewer, subject):
                return inner
            raise MisfitError("get() needs a smart pointer")
        case "at", Object():
            return item_of(viewer, subject, other)
        case "contains", Object():
            if isinstance(shape := _required(viewer, subject), Text):
                return objects.made("bool", _bytes(viewer, other) in shape.whole(program))
            return objects.made("bool", _find(viewer, shape, other) is not None)
        case "strcmp", Object():
            left, right = _bytes(viewer, subject), _bytes(viewer, other)
            return objects.made("int", (left > right) - (left < right))
        case "strlen", _:
            before_nul = _bytes(viewer, subject).partition(b"\0")[0]
            return objects.made(objects.size_type(program.pointer_size), len(before_nul))
        case "front" | "back" | "c_str", _:
            if query == "c_str" and isinstance(shape := _required(viewer, subject), Text):
                return objects.pointer_to(program, shape.first)
            index = _length(viewer, subject) - 1 if query == "back" else 0
            return item_of(viewer, subject, objects.made("long long", index))
    length = _length(viewer, subject)
    if query == "size":
        return objects.made(objects.size_type(program.pointer_size), length)
    return objects.made("bool", not length)


def _unwrapped(viewer: Viewer, item: Object) -> Object | None:
    if item.type.kind is not TypeKind.RECORD or (view := viewer.view(item)) is None or view.text:
        return None
    shown = wrapped_by(view)
    return view.pointer or (objects.unreferenced(viewer.program, shown.item) if shown else None)


def _required(viewer: Viewer, item: Object) -> Text | Items:
    shape = shape_of(viewer, item)
    if shape is None and item.type.kind in (TypeKind.POINTER, TypeKind.RECORD):
        with suppress(MisfitError):
            shape = shape_of(viewer, inside(viewer, item))
    if shape is None:
        raise MisfitError(f"{item.type.name} is not a known container")
    return shape


def _length(viewer: Viewer, item: Object) -> int:
    if isinstance(shape := _required(viewer, item), Items):
        return sum(1 for _entry in shape.entries(0)) if shape.total is None else shape.total
    if shape.length is not None:
        return shape.length
    return len(shape.read(viewer.program, 0, 1 << 20)[0]) // shape.first.type.size


def _bytes(viewer: Viewer, item: Object) -> bytes:
    if item.type.kind is TypeKind.CHARACTER:
        return chr(objects.integer_of(viewer.program, item) % 0x110000).encode(errors="replace")
    if not isinstance(shape := shape_of(viewer, item), Text):
        raise MisfitError(f"{item.type.name} is not a string")
    return shape.whole(viewer.program)


def _find(viewer: Viewer, items: Items, wanted: Object) -> Entry | None:
    def text_of(item: Object) -> Text | None:
        return shape if isinstance(shape := shape_of(viewer, item), Text) else None

    if structure := keyed.structure_of(viewer.program, items):
        key = as_scalar(viewer, wanted)
        entry, is_final = keyed.search(viewer.program, structure, items, key, text_of)
        if entry or is_final:
            return entry
    found = (x for x in items.entries(0) if compare(viewer, "==", x.key or x.shown.item, wanted))
    if (entry := next(found, None)) is None and structure and structure.has_its_own_equality:
        relation = clip(structure.relation, 60)
        raise MisfitError(f"no key equals it, but {relation} may take another for the same")
    return entry
