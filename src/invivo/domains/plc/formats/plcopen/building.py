"""Turns a page into elements. What the format has no place for is refused."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from invivo.domains.plc.formats.plcopen import vocabulary as words
from invivo.domains.plc.formats.st import nodes as n
from invivo.domains.plc.formats.st.lexer import T, Token
from invivo.domains.plc.formats.st.pages import Kind, Parts, join
from invivo.domains.plc.formats.st.parser import parse
from invivo.domains.plc.formats.st.pragmas import ATTRIBUTE
from invivo.domains.plc.formats.st.project_file import bad_text
from invivo.domains.plc.formats.st.scopes import line_of
from invivo.formats.xml.editing import Node, node

XHTML = "http://www.w3.org/1999/xhtml"
_SECTION_TAGS = {word: tag for tag, word in words.SECTIONS.items()}
_FLAGS = {word: flag for flag, word in words.QUALIFIERS.items()}
_POU_TYPES = {kind: name for name, kind in words.POU_TYPES.items()}
_ALIASES = {"TIME_OF_DAY": "TOD", "DATE_AND_TIME": "DT"}
_HEADER = -1


class Dialect(NamedTuple):
    """A vendor's variant. `prose` is an empty element for text; only CODESYS `has_extensions`."""

    prose: Node
    has_extensions: bool


def extension(name: str, content: Node, if_unknown: str = "implementation") -> Node:
    return node("data", content, name=words.VENDOR + name, handleUnknown=if_unknown)


class Builder:
    """Builds the element for one page.

    What cannot be stored is an error if `is_strict`. Otherwise it is left out, since its text is
    kept elsewhere.
    """

    def __init__(self, parts: Parts, kind: Kind, dialect: Dialect, is_strict: bool) -> None:
        self._text, self._code = join(parts.declaration, None), parts.implementation
        self._kind, self._dialect, self._is_strict = kind, dialect, is_strict
        tree = parse(self._text, kind)
        self._unit = tree.units[0]
        for problem in tree.problems[:1]:
            self._refuse(problem.offset, f"{problem.message}; a declaration is stored parsed")
        self._asides = self._attached(tree.asides)

    def element(self, name: str) -> Node:
        """An object's element. With no name, the variable lists of a configuration or resource."""
        unit, kind = self._unit, self._kind
        if kind is Kind.TYPE:
            return self._definition(name)
        if kind is Kind.GLOBALS:
            return self._list(name)
        body = None if self._code is None else node("body", node("ST", self._prose(self._code)))
        if kind in (Kind.ACTION, Kind.TRANSITION):
            for start in [x.start for x in unit.blocks] + [x.start for x in self._asides[_HEADER]]:
                self._refuse(start, f"this {kind.noun} can store nothing but code")
            return node(kind.lower(), body, name=name)
        if kind is Kind.INTERFACE:
            return node("Interface", self._bases(), *self._closing(_HEADER), name=name)
        flags = {each.capitalize(): "true" for each in unit.modifiers}
        extras = [
            _extension_if("pouinheritance", self._bases()),
            _extension_if("accessmodifiers", node("AccessModifiers", **flags) if flags else None),
        ]
        returned, blocks = self._typed("returnType", unit.type), map(self._block, unit.blocks)
        face = node("interface", returned, *blocks, *self._closing(_HEADER, *extras))
        if kind is Kind.ACCESSOR:
            return node(f"{name}Accessor", face, body)
        tag = "pou" if kind in _POU_TYPES else kind.capitalize()
        return node(tag, face, body, name=name, pouType=_POU_TYPES.get(kind))

    def _list(self, name: str) -> Node:
        blocks = [self._block(each) for each in self._unit.blocks]
        if not name:
            for each in self._asides[_HEADER][:1]:
                self._refuse(each.start, "only a variable can have a comment here")
            return node("", *blocks)
        named = [x._replace(attributes=(("name", name), *x.attributes)) for x in blocks]
        if len(named) == 1:
            closing = filter(None, self._closing(_HEADER))
            return named[0]._replace(children=(*named[0].children, *closing))
        mixed = _extension_if("mixedattrsvarlist", node("MixedAttrsVarList", *named))
        variables = (each for block in blocks for each in block.children)
        return node("globalVars", *variables, *self._closing(_HEADER, mixed), name=name)

    def _definition(self, name: str) -> Node:
        unit, declared = self._unit, self._unit.type
        if declared and declared.form is n.Form.UNION:
            variables = map(self._variable, declared.variables)
            return node("union", *variables, *self._closing(_HEADER), name=name)
        values = declared.variables if declared and declared.form is n.Form.ENUM else []
        notes = [
            node("EnumValue", _leaf("Name", x.name.text), node("Documentation", self._prose(text)))
            for x in values
            if (text := self._documentation(x.name.start))
        ]
        documented = node("EnumValueDocumentation", *notes) if notes else None
        extras = [
            _extension_if("enumvaluedocumentation", documented),
            _extension_if("datatypeinheritance", self._bases()),
        ]
        base = self._typed("baseType", declared)
        closing = self._closing(_HEADER, *extras)
        return node("dataType", base, self._initial(unit.initial), *closing, name=name)

    def _block(self, block: n.Block) -> Node:
        known = _SECTION_TAGS.keys() | _FLAGS.keys()
        for word in {block.keyword, *block.qualifiers} - known:
            self._refuse(block.start, f"PLCopen XML has no element for `{word}`")
        flags = {x: "true" for word, x in _FLAGS.items() if word in block.qualifiers}
        tag = _SECTION_TAGS.get(block.keyword, "localVars")
        return node(tag, *map(self._variable, block.variables), **flags)

    def _variable(self, variable: n.Variable) -> Node:
        if variable.arguments[1:]:
            self._refuse(variable.start, "PLCopen XML has no element for an array's arguments")
        given = [
            node("InputAssignment", x and _leaf("Name", x.text), _leaf("Value", self._source(y)))
            for arguments in variable.arguments[:1]
            for x, y, _ in arguments
        ]
        inputs = node("InputAssignments", *given) if given else None
        return node(
            "variable",
            self._typed("type", variable.type),
            self._initial(variable.initial),
            *self._closing(variable.name.start, _extension_if("inputassignments", inputs)),
            name=variable.name.text,
            address=variable.address or None,
        )

    def _typed(self, tag: str, declared: n.Type | None) -> Node | None:
        return node(tag, self._type(declared)) if declared else None

    def _type(self, declared: n.Type) -> Node:
        base = self._typed("baseType", declared.base)
        bounds = [list(map(self._source, each)) for each in declared.bounds]
        word = _ALIASES.get(source := self._source(declared).upper(), source)
        match declared.form:
            case n.Form.NAMED if word in words.TYPE_TAGS:
                return node(word)
            case n.Form.STRING:
                return node(declared.path[0].key.lower(), length=bounds[0][0] if bounds else None)
            case n.Form.ARRAY if all(bounds):
                dimensions = (node("dimension", lower=x, upper=y) for x, y in bounds)
                return node("array", *dimensions, base)
            case n.Form.SUBRANGE:
                tag = "subrangeSigned" if re.match("[SDL]?INT", word) else "subrangeUnsigned"
                return node(tag, node("range", lower=bounds[0][0], upper=bounds[0][1]), base)
            case n.Form.POINTER:
                return node("pointer", base)
            case n.Form.STRUCT:
                return node("struct", *map(self._variable, declared.variables))
            case n.Form.ENUM:
                values = (
                    node("value", name=x.name.text, value=self._source(x.initial) or None)
                    for x in declared.variables
                )
                return node("enum", node("values", *values), base)
        return node("derived", name=" ".join(self._source(declared).split()))

    def _initial(self, value: n.Node | None) -> Node | None:
        return node("initialValue", self._value(value)) if value else None

    def _value(self, value: n.Node | None) -> Node:
        if isinstance(value, n.ArrayValue):
            items = (
                node("value", self._value(item), repetitionValue=self._source(times) or None)
                for times, item in value.items
            )
            return node("arrayValue", *items)
        if isinstance(value, n.StructValue):
            fields = ((name.text if name else "", self._value(x)) for name, x, _ in value.fields)
            return node("structValue", *(node("value", x, member=name) for name, x in fields))
        return node("simpleValue", value=self._source(value))

    def _bases(self) -> Node | None:
        lists = ("Extends", self._unit.extends), ("Implements", self._unit.implements)
        bases = [_leaf(tag, self._source(each)) for tag, some in lists for each in some]
        return node("Inheritance", *bases) if bases else None

    def _closing(self, anchor: int, *extras: Node | None) -> list[Node | None]:
        """The extensions and the documentation, with which most elements end."""
        attributes = []
        for each in (x for x in self._asides.get(anchor, ()) if x.kind is T.PRAGMA):
            if match := ATTRIBUTE.fullmatch(each.text):
                attributes.append(node("Attribute", Name=match[1], Value=match[2] or ""))
            else:
                self._refuse(each.start, "of all pragmas, a declaration can only store attributes")
        listed = node("Attributes", *attributes) if attributes else None
        data = list(filter(None, [*extras, _extension_if("attributes", listed)]))
        text = self._documentation(anchor)
        documentation = node("documentation", self._prose(text)) if text else None
        return [node("addData", *data) if data else None, documentation]

    def _documentation(self, anchor: int) -> str:
        comments = (x.text for x in self._asides.get(anchor, ()) if x.kind is T.COMMENT)
        return "\n".join(each[2:] if each.startswith("//") else each[2:-2] for each in comments)

    def _attached(self, asides: Sequence[Token]) -> dict[int, list[Token]]:
        """Each variable's comments and pragmas (above it or in its line), by its offset."""
        unit = self._unit
        outer = [each for block in unit.blocks for each in block.variables]
        variables = [*outer, *_within(unit.type)]
        variables += [x for each in outer for x in _within(each.type) if x.type]
        variables.sort(key=lambda x: x.name.start)
        starts = [each.name.start for each in variables]
        first = unit.name or next(iter(unit.blocks), None)
        found: dict[int, list[Token]] = {_HEADER: []}
        for aside in asides:
            at = bisect_right(starts, aside.start)
            line = self._text.rfind("\n", 0, aside.start)
            if at and aside.kind is T.COMMENT and variables[at - 1].stop > line:
                anchor = starts[at - 1]
            else:
                is_of_header = at == len(starts) or (first and first.start > line)
                anchor = _HEADER if is_of_header else starts[at]
            found.setdefault(anchor, []).append(aside)
        return found

    def _prose(self, text: str) -> Node:
        return self._dialect.prose._replace(text=text)

    def _source(self, part: n.Node | None) -> str:
        return self._text[part.start : part.stop] if part else ""

    def _refuse(self, offset: int, problem: str) -> None:
        if self._is_strict:
            raise bad_text(line_of(self._text, offset), problem)


def _extension_if(name: str, content: Node | None) -> Node | None:
    return content and extension(name, content)


def _leaf(tag: str, text: str) -> Node:
    return Node(tag, text=text)


def _within(declared: n.Type | None) -> Iterator[n.Variable]:
    while declared:
        for each in declared.variables:
            yield each
            yield from (x for x in _within(each.type) if x.type)
        declared = declared.base
