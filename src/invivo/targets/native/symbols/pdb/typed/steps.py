"""Evaluates the elements of one natvis rule, for one object."""

import dataclasses
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TypeVar

from invivo.core.errors import InvivoError
from invivo.core.expressions import nodes
from invivo.core.expressions.parser import parse_rule
from invivo.formats import natvis
from invivo.formats.cpp_types import TypeKind
from invivo.formats.xml.tree import Element
from invivo.targets.native.symbols.pdb.typed.interpreter import Interpreter
from invivo.targets.native.symbols.pdb.typed.objects import MisfitError, Object, followed
from invivo.targets.native.symbols.pdb.typed.shapes import Shown, checked_length

T = TypeVar("T")

_COUNT = re.compile(r"\[(.+)\]|(\d+)(?=[a-z]|$)")


@lru_cache(maxsize=8192)
def tree_of(text: str) -> nodes.Node:
    try:
        return parse_rule(" ".join(natvis.with_modules(text).split()))
    except InvivoError as error:
        raise MisfitError(error.what) from None


@dataclasses.dataclass(frozen=True)
class Steps:
    """The scope of a rule's expressions. `view` is the name of the view that is asked for."""

    interpreter: Interpreter
    view: str

    def value(self, text: str) -> Object:
        return self.interpreter.value(tree_of(text))

    def integer(self, text: str) -> int:
        return self.interpreter.integer(tree_of(text))

    def shown(self, text: str) -> Shown:
        return self._specified(natvis.specified(natvis.with_modules(text)))

    def summary(self, text: str) -> list[str | tuple[str, Shown]]:
        pieces = natvis.pieces(text.strip())
        return [x if isinstance(x, str) else (x.expression, self._specified(x)) for x in pieces]

    def applies(self, node: Element) -> bool:
        if not in_view(node, self.view):
            return False
        condition = node.get("Condition")
        return not condition or self.interpreter.holds(tree_of(condition))

    def each(self, elements: list[Element], use: Callable[[Element], T]) -> Iterator[T]:
        """Use each element that applies. An optional one is skipped if it does not fit the type."""
        for node in elements:
            try:
                if self.applies(node):
                    yield use(node)
            except MisfitError:
                if node.get("Optional") not in ("true", "1"):
                    raise

    def first(self, parent: Element, tag: str, use: Callable[[str], T]) -> T | None:
        return next(self.each(parent.all(tag), lambda node: use(node.text)), None)

    def size(self, parent: Element) -> int | None:
        size = self.first(parent, "Size", self.integer)
        return size and checked_length(size)

    def within(self, item: Object) -> "Steps":
        """Return the scope of the expressions that are about one node of a list or a tree."""
        return Steps(dataclasses.replace(self.interpreter, this=item), self.view)

    def knowing(self, variables: dict[str, Object]) -> "Steps":
        """Return the scope with these variables added. Later changes to their values count."""
        lookups = {name: (lambda name=name: variables[name]) for name in variables}
        known = {**self.interpreter.variables, **lookups}
        return Steps(dataclasses.replace(self.interpreter, variables=known), self.view)

    def _specified(self, placeholder: natvis.Placeholder) -> Shown:
        """Evaluate a placeholder, and the count in its specifier, which needs this scope."""
        item, specifier = self.value(placeholder.expression), placeholder.specifier
        if found := _COUNT.match(specifier):
            count = checked_length(self.integer(found[1] or found[2]))
            specifier = f"[{count}]{specifier[found.end() :]}"
        elif item.type.kind is TypeKind.POINTER and "view(" in specifier:
            item = followed(self.interpreter.program, item)
        return Shown(item, specifier)


def in_view(node: Element, view: str) -> bool:
    """Whether an element is in a view. The default, `simple`, hides allocators and capacities."""
    wanted, unwanted = node.get("IncludeView"), node.get("ExcludeView").split(";")
    return (not wanted or view in wanted.split(";")) and (view or "simple") not in unwanted
