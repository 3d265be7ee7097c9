"""Applies natvis rules. If one fails, that is noted and the object keeps its raw fields."""

import dataclasses
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from invivo.core.expressions import nodes
from invivo.core.text import clip
from invivo.formats import natvis
from invivo.formats.cpp_types import TypeKind
from invivo.formats.natvis import Rule
from invivo.formats.xml.tree import Element
from invivo.targets.native.symbols.pdb.typed import arithmetic, listing, objects, records
from invivo.targets.native.symbols.pdb.typed.interpreter import LONGEST_WALK_S, Interpreter
from invivo.targets.native.symbols.pdb.typed.objects import BadValueError, MisfitError, Object
from invivo.targets.native.symbols.pdb.typed.rules import Rules, is_standard
from invivo.targets.native.symbols.pdb.typed.shapes import Shown, Text, View, built_in
from invivo.targets.native.symbols.pdb.typed.specifiers import text_of, view_named
from invivo.targets.native.symbols.pdb.typed.steps import Steps, in_view

_DEEPEST_RULE = 12
_MAX_NOTES = 3
# The container's label says as much.
_ONLY_A_SIZE = re.compile(r"\W*(?:size|num|count|length|empty)?\W*", re.IGNORECASE)


class Viewing:
    """Applies rules for one tool call, and collects the notes on those that failed."""

    def __init__(self, program: objects.Program, rules: Rules) -> None:
        self.program, self._rules = program, rules
        self._failures: dict[str, str] = {}
        self._depth = 0
        self.renew()

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self._rules.problems, *self._failures.values())[:_MAX_NOTES]

    def renew(self) -> None:
        self.deadline = time.monotonic() + LONGEST_WALK_S

    def view(self, item: Object, name: str = "") -> View | None:
        failure = None
        for steps, rule in self._candidates(item, name):
            try:
                with self._deeper():
                    return self._view(rule.node, steps, item)
            except BadValueError as error:
                # The fields of a string that is not initialised would say less than this does.
                if is_standard(rule) and not isinstance(error, MisfitError):
                    raise
                failure = failure or (rule, error.note)
        if failure:
            rule, reason = failure
            what = f"the rule for {clip(rule.pattern, 60)} in {rule.file} failed ({reason})"
            self._failures[rule.pattern] = f"{what}, so raw fields are shown"
        return None

    def intrinsic(self, call: nodes.Intrinsic, caller: Interpreter) -> Object:
        arguments = [caller.value(each) for each in call.arguments]
        if call.receiver is None:
            owners = [caller, *(x.interpreter for x, _ in self._candidates(caller.this, ""))]
        else:
            receiver = caller.value(call.receiver)
            if receiver.type.kind is TypeKind.POINTER:
                receiver = objects.followed(self.program, receiver)
            owners = [steps.interpreter for steps, _ in self._candidates(receiver, "")]
        problem: MisfitError = objects.UnknownNameError(f"no intrinsic `{call.name}`")
        for owner in owners:
            assert isinstance(owner.rule, Rule)
            for node in (*owner.rule.node.all("Intrinsic"), *owner.rule.shared.all("Intrinsic")):
                if node.get("Name") == call.name and len(node.all("Parameter")) == len(arguments):
                    try:
                        return self._call(node, owner, arguments)
                    except MisfitError as error:
                        problem = error
        raise problem

    def _call(self, node: Element, owner: Interpreter, arguments: list[Object]) -> Object:
        bound = {}
        for parameter, item in zip(node.all("Parameter"), arguments, strict=True):
            type_ = owner.type_named(parameter.get("Type").strip(" &"))
            is_number = type_.kind is not TypeKind.RECORD
            value = arithmetic.converted(self.program, item, type_) if is_number else item
            bound[parameter.get("Name")] = value
        inner = Steps(dataclasses.replace(owner, variables={}), "").knowing(bound)
        with self._deeper():
            return inner.value(node.get("Expression"))

    def _candidates(self, item: Object | None, view: str) -> Iterator[tuple[Steps, Rule]]:
        """Yield an object's own rules, and then those that it inherits."""
        if item is None or item.type.kind not in (TypeKind.RECORD, TypeKind.ENUM):
            return
        for path in ((), *(x for x in records.paths(item.type) if x[-1].is_base)):
            name = objects.plain_name(path[-1].name if path else item.type.name)
            for rule, arguments in self._rules.matching(name):
                is_handed_down = not path or rule.node.get("Inheritable") != "false"
                if is_handed_down and in_view(rule.node, view):
                    this = records.along(self.program, item, path) if path else item
                    yield Steps(Interpreter(self, {}, this, "", arguments, rule), view), rule

    def _view(self, node: Element, steps: Steps, item: Object) -> View:
        view = View(natvis.stem(objects.plain_name(item.type.name)).rpartition("::")[2])
        view.summary = steps.first(node, "DisplayString", steps.summary) or []
        pointers = [x for x in node.all("SmartPointer") if x.get("DefaultExpansion") != "false"]
        view.pointer = next(steps.each(pointers, lambda each: steps.shown(each.text).item), None)
        for expand in node.all("Expand"):
            view.fields = []
            for _done in steps.each(expand.children, lambda x: self._expand(x, steps, view)):
                pass
        if string := steps.first(node, "StringView", steps.shown):
            view.text = _with_length(text_of(self.program, string), view)
        literal = "".join(each for each in view.summary if isinstance(each, str))
        values = [each[1].item for each in view.summary if not isinstance(each, str)]
        is_a_count = len(values) <= 1 and all(x.type.is_integral or not literal for x in values)
        if view.items and is_a_count and _ONLY_A_SIZE.fullmatch(literal):
            view.summary = []
        own = steps.interpreter.this
        if own and own.type is not item.type and view.fields is not None and not view.items:
            view.fields += self._raw(item, without=own.type.name)
        return view

    def _expand(self, node: Element, steps: Steps, view: View) -> None:
        assert view.fields is not None
        if node.tag == "Item":
            view.fields.append((node.get("Name"), steps.shown(node.text)))
        elif node.tag == "Synthetic":
            made_up = self._view(node, steps, steps.interpreter.this or steps.value("0"))
            view.fields.append((node.get("Name"), dataclasses.replace(made_up, label="")))
            made_up.fields = made_up.fields or []
        elif node.tag in listing.TAGS:
            view.items = view.items or listing.items_of(node, steps)
        elif node.tag == "ExpandedItem":
            item, specifier = steps.shown(node.text)
            if item.type.kind is TypeKind.POINTER:
                item = objects.followed(self.program, item)
            inner = None if "!" in specifier else self.view(item, view_named(specifier))
            shape = built_in(self.program, item)
            if inner and inner.items and not view.items:
                owners = inner.items.owners and (*inner.items.owners, steps.interpreter.this)
                view.items = dataclasses.replace(inner.items, owners=owners)
            view.items = view.items or (None if isinstance(shape, Text) else shape)
            view.fields += inner.fields if inner and inner.fields is not None else self._raw(item)

    def _raw(self, item: Object, without: str = "") -> list[tuple[str, Shown | View]]:
        return [
            (name, Shown(records.along(self.program, item, path)))
            for name, path in records.members(item.type)
            if not any(each.is_base and each.name == without for each in path)
        ]

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        if self._depth >= _DEEPEST_RULE:
            raise BadValueError(f"natvis rules nest more than {_DEEPEST_RULE} deep")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1


def _with_length(text: Text | None, view: View) -> Text | None:
    """Take a string's length from the rule's list of characters, so that no NUL ends it."""
    items = view.items
    if text is None or items is None or text.length is not None or not items.is_indexed:
        return text
    first = next(items.entries(0), None)
    is_same = first is None or first.shown.item.address == text.first.address
    return Text(text.first, items.total) if is_same else text
