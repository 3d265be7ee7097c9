"""The five ways in which a natvis rule lists the items of a container."""

import itertools
import re
from collections.abc import Callable, Generator, Iterator
from typing import TypeVar

from invivo.formats import natvis
from invivo.formats.cpp_types import TypeKind
from invivo.formats.xml.tree import Element
from invivo.targets.native.symbols.pdb.typed import arithmetic, objects, records
from invivo.targets.native.symbols.pdb.typed.objects import BadValueError, MisfitError, Object
from invivo.targets.native.symbols.pdb.typed.shapes import Entry, Items, Shown, row
from invivo.targets.native.symbols.pdb.typed.steps import Steps

T = TypeVar("T")

TAGS = "ArrayItems", "IndexListItems", "LinkedListItems", "TreeItems", "CustomListItems"
_DEEPEST_TREE = 10_000
_STEPPING = re.compile(r"\s*(?:(\+\+|--)\s*(\w+)|(\w+)\s*(\+\+|--))\s*")
_ASSIGNING = re.compile(r"\s*(\w+)\s*(<<|>>|[-+*/%&|^])?=(?!=)(.+)", re.DOTALL)

Walk = Callable[[], Iterator[Entry]]


def items_of(node: Element, steps: Steps) -> Items:
    if node.tag == "CustomListItems":
        scope = _Script(node, steps).steps
        return _walked(
            scope.size(node), lambda: _Script(node, steps).run(node), node, "Item", steps
        )
    total = steps.size(node)
    if node.tag in ("LinkedListItems", "TreeItems"):
        walk = _linked if node.tag == "LinkedListItems" else _tree
        return _walked(total, lambda: walk(node, steps), node, "ValueNode", steps)
    if total is None:
        raise MisfitError(f"{node.tag} needs a Size")
    if node.tag == "IndexListItems":
        return _indexed(node, steps, total)
    if node.all("Rank"):
        raise MisfitError("arrays of several dimensions are not supported")
    first = _required(steps.first(node, "ValuePointer", steps.shown), "ValuePointer")
    if first.item.type.kind not in arithmetic.ADDRESSES:
        raise MisfitError("ValuePointer is no pointer")
    return row(steps.interpreter.program, first.item, total, first.specifier)


def _indexed(node: Element, steps: Steps, total: int) -> Items:
    def entries(start: int) -> Iterator[Entry]:
        for index in range(start, total):
            scope = steps.knowing({"$i": objects.made("long long", index)})
            shown = _required(scope.first(node, "ValueNode", scope.shown), "item")
            yield Entry(f"[{index}]", shown)

    next(entries(0), None)
    return Items(total, entries, is_indexed=True)


def _walked(total: int | None, walk: Walk, node: Element, tag: str, steps: Steps) -> Items:
    def entries(start: int) -> Iterator[Entry]:
        count = 0
        for count, entry in enumerate(itertools.islice(walk(), total), 1):
            if count > start:
                yield entry._replace(name=entry.name or f"[{count - 1}]")
        if total not in (None, count):
            raise BadValueError("its size and its content disagree: changing, or corrupt")

    # A rule that does not fit shows at its first item.
    next(entries(0), None)
    return Items(total, entries, is_map=_has_keys(node, tag), owners=(steps.interpreter.this,))


def _has_keys(node: Element, tag: str) -> bool:
    names = (natvis.pieces(each.get("Name").strip("[]")) for each in node.all(tag))
    is_keyed = any(len(each) == 1 and not isinstance(each[0], str) for each in names)
    return is_keyed or any(_has_keys(each, tag) for each in node.children)


def _entry(node: Element, steps: Steps) -> Entry:
    shown, name = steps.shown(node.text), steps.summary(node.get("Name").strip("[]"))
    if len(name) != 1 or isinstance(name[0], str):
        return Entry(node.get("Name") if all(isinstance(x, str) for x in name) else "", shown)
    # The key is beside it already.
    is_pair = objects.plain_name(shown.item.type.name).startswith("std::pair<")
    second = records.member(steps.interpreter.program, shown.item, "second") if is_pair else None
    return Entry("", Shown(second) if second else shown, name[0][1].item)


def _link(node: Element, tag: str, steps: Steps) -> Object | None:
    pointer = _required(steps.first(node, tag, steps.value), tag)
    program = steps.interpreter.program
    if pointer.type.kind is not TypeKind.POINTER:
        raise MisfitError(f"{tag} is no pointer")
    return objects.followed(program, pointer) if objects.integer_of(program, pointer) else None


def _value_node(node: Element, steps: Steps) -> Entry | None:
    return next(steps.each(node.all("ValueNode"), lambda each: _entry(each, steps)), None)


def _linked(node: Element, steps: Steps) -> Iterator[Entry]:
    current, seen = _link(node, "HeadPointer", steps), set()
    while current and current.address not in seen:
        seen.add(current.address)
        if entry := _value_node(node, inner := steps.within(current)):
            yield entry
        current = _link(node, "NextPointer", inner)


def _tree(node: Element, steps: Steps) -> Iterator[Entry]:
    """Walk a tree in order. A node for which no ValueNode applies is its sentinel."""
    current, seen = _link(node, "HeadPointer", steps), set()
    above: list[tuple[Entry, Steps]] = []
    while True:
        while current and (entry := _value_node(node, inner := steps.within(current))):
            if current.address in seen or len(above) > _DEEPEST_TREE:
                raise BadValueError("its nodes form a cycle: changing, or corrupt")
            seen.add(current.address)
            above.append((entry, inner))
            current = _link(node, "LeftPointer", inner)
        if not above:
            return
        entry, inner = above.pop()
        yield entry
        current = _link(node, "RightPointer", inner)


class _Script:
    """Runs a CustomListItems. It can assign only to its own variables, never to the target."""

    def __init__(self, node: Element, steps: Steps) -> None:
        self._program = steps.interpreter.program
        self._variables: dict[str, Object] = {}
        for each in node.all("Variable"):
            value = steps.knowing(self._variables).value(each.get("InitialValue"))
            self._variables[each.get("Name")] = self._copied(value)
        self.steps = steps.knowing(self._variables)

    def run(self, block: Element) -> Generator[Entry, None, bool]:
        """Run a block, and return whether it met a Break."""
        is_decided = False
        for node in block.children:
            if node.tag == "Loop":
                # Evaluating the constant lets the time limit end a loop that does nothing.
                while self.steps.applies(node) and self.steps.integer("1"):
                    if (yield from self.run(node)):
                        break
            elif node.tag in ("If", "Elseif", "Else"):
                if node.tag == "If":
                    is_decided = False
                if not is_decided and self.steps.applies(node):
                    is_decided = True
                    if (yield from self.run(node)):
                        return True
            elif node.tag in ("Break", "Exec", "Item") and self.steps.applies(node):
                if node.tag == "Break":
                    return True
                if node.tag == "Item":
                    yield _entry(node, self.steps)
                else:
                    self._execute(node.text)
        return False

    def _execute(self, text: str) -> None:
        for statement in re.split(r",(?=\s*(?:\+\+|--|\w+\s*(?:\+\+|--|\S?=[^=])))", text):
            if found := _STEPPING.fullmatch(statement):
                name, sign = found[2] or found[3], (found[1] or found[4])[0]
                value = objects.made("int", 1)
            elif found := _ASSIGNING.fullmatch(statement):
                name, sign, value = found[1], found[2], self.steps.value(found[3])
            if not found or name not in self._variables:
                raise MisfitError("Exec may only assign to a Variable of its rule")
            old = self._variables[name]
            value = arithmetic.binary(self._program, sign, old, value) if sign else value
            self._variables[name] = arithmetic.converted(self._program, value, old.type)

    def _copied(self, item: Object) -> Object:
        if item.type.kind is TypeKind.ARRAY:
            return objects.pointer_to(self._program, objects.followed(self._program, item))
        if item.type.kind is TypeKind.RECORD:
            return item
        return objects.made(item.type, objects.number_of(self._program, item))


def _required(found: T | None, what: str) -> T:
    if found is None:
        raise MisfitError(f"no {what} applies")
    return found
