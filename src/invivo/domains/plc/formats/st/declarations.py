"""Parses types and blocks of variables."""

from dataclasses import replace

from invivo.domains.plc.formats.st import nodes as n
from invivo.domains.plc.formats.st.code import CodeParser
from invivo.domains.plc.formats.st.cursor import CLOSERS, OPENERS, UNIT_WORDS, ParseError, is_name
from invivo.domains.plc.formats.st.lexer import T
from invivo.domains.plc.formats.st.pages import MODIFIERS, PATHS, SECTIONS
from invivo.domains.plc.formats.st.standard import ELEMENTARY, TypeClass

_QUALIFIERS = {"CONSTANT", "RETAIN", "PERSISTENT", "NON_RETAIN"} | MODIFIERS
_ENDS = CLOSERS | OPENERS | UNIT_WORDS | SECTIONS | {""}
_RESUMES = _ENDS | {";"}
_INDIRECT = {"POINTER": n.Form.POINTER, "REFERENCE": n.Form.REFERENCE}


class DeclarationParser(CodeParser):
    """The part of the parser that reads types and variable blocks."""

    def block(self, blocks: list[n.Block]) -> None:
        opener = self.take()
        blocks.append(block := n.Block(opener.start, opener.stop, opener.key))
        while self.token.key in _QUALIFIERS and self.peek().key not in (":", ","):
            block.qualifiers.append(self.take().key)
        if opener.key in PATHS:
            self._paths(block)
        self._variables(block.variables, opener.start, "END_VAR")
        block.stop = self.stop
        if not self.starts_line():
            self.accept(";")

    def type(self) -> n.Type:
        start, key = self.token.start, self.token.key
        self.deepen()
        if self.accept("ARRAY"):
            self.expect("[")
            bounds = self.listed(lambda: [] if self.accept("*", "..") else self._range())
            self.expect("]")
            self.expect("OF")
            found = n.Type(start, 0, n.Form.ARRAY, base=self.type(), bounds=bounds)
        elif key == "REF_TO" or (key in _INDIRECT and self.peek().key == "TO"):
            self.take()
            self.accept("TO")
            found = n.Type(start, 0, _INDIRECT.get(key, n.Form.POINTER), base=self.type())
        elif key == "STRUCT" or (key == "UNION" and self.peek().key != ";"):
            found = n.Type(start, 0, n.Form[self.take().key])
            self.accept("OVERLAP")
            self._variables(found.variables, start, f"END_{key}")
        elif key == "(":
            found = self._enum(None)
        elif key in ("STRING", "WSTRING"):
            found = n.Type(start, 0, n.Form.STRING, [self.take()])
            if bracket := self.accept("(", "["):
                found.bounds.append([self.expression()])
                self.expect(")" if bracket.key == "(" else "]")
        else:
            found = self._constrained(self.named_type())
        self.depth -= 1
        found.stop = self.stop
        return found

    def named_type(self) -> n.Type:
        if not is_name(self.token):
            raise self.expected("a type")
        path = [self.take()]
        while self.accept("."):
            path.append(self.name())
        return n.Type(path[0].start, self.stop, n.Form.NAMED, path)

    def initialiser(self, declared: n.Type) -> n.Node | None:
        if self.token.key == "REF" and self.peek().key == "=":
            self.take()
            self.take()
        elif not self.accept(":="):
            return None
        if declared.form is not n.Form.ARRAY or self.token.key == "[":
            return self.initial_value()
        start, items = self.token.start, self.listed(self.array_item)
        count, value = items[0]
        return n.ArrayValue(start, self.stop, items) if count or items[1:] else value

    def _variables(self, variables: list[n.Variable], opened: int, closer: str) -> None:
        depth = self.depth
        while self.token.key not in _ENDS:
            if self.accept(";"):
                continue
            first = self.at
            try:
                self._declaration(variables)
            except ParseError as error:
                if self.tokens[first + 1].key in (":=", "(", "."):
                    break  # The code has begun.
                self.recover(error, first, depth, _RESUMES)
        if not self.accept(closer):
            raise ParseError(opened, f"this block has no `{closer}`")

    def _declaration(self, variables: list[n.Variable]) -> None:
        if not is_name(self.token):
            raise self.misplaced()
        start = self.token.start
        names = self.listed(self.name)
        address = self._address()
        self.expect(":")
        address = address or self._address()
        declared = self.type()
        self.accept("R_EDGE", "F_EDGE")
        arguments = self.instances()
        first = n.Variable(start, 0, names[0], declared, self.initialiser(declared), address)
        variables += (replace(first, stop=self.stop, name=x, arguments=arguments) for x in names)
        if declared.form not in (n.Form.STRUCT, n.Form.UNION):
            self.expect(";")

    def instances(self) -> list[list[n.Argument]]:
        if self.token.key == "(":
            return [self.arguments()]
        if not self.accept("["):
            return []
        found = self.listed(self.arguments)
        self.expect("]")
        return found

    def _address(self) -> str:
        if not self.accept("AT"):
            return ""
        if self.token.kind is not T.ADDRESS:
            raise self.expected("an address such as %IX0.0")
        return self.take().text

    def _paths(self, block: n.Block) -> None:
        """Parses VAR_CONFIG or VAR_ACCESS, whose lines name variables and declare none."""
        while self.token.key not in _ENDS:
            if block.keyword == "VAR_ACCESS":
                self.name()
                self.expect(":")
            self.accept(".")
            start, name = self.token.start, self.token
            path = self.expression()
            block.variables.append(n.Variable(start, self.stop, name, initial=path))
            self.skip_to(_RESUMES)
            self.expect(";")

    def _constrained(self, base: n.Type) -> n.Type:
        """Parses `INT(0..9)` and `INT(A := 1)`. Other brackets hold arguments, and are left."""
        if self.token.key != "(" or ELEMENTARY.get(base.path[0].key) is not TypeClass.INTEGER:
            return base
        if self.peek(2).key in (":=", ",", ")"):
            return self._enum(base)
        self.take()
        bounds = [self._range()]
        self.expect(")")
        return n.Type(base.start, 0, n.Form.SUBRANGE, base=base, bounds=bounds)

    def _enum(self, base: n.Type | None) -> n.Type:
        start = base.start if base else self.token.start
        self.expect("(")
        values = self.listed(self._enum_value)
        self.expect(")")
        if not base and is_name(self.token) and not self.starts_line():
            base = self.named_type()
        return n.Type(start, 0, n.Form.ENUM, base=base, variables=values)

    def _enum_value(self) -> n.Variable:
        name = self.name()
        value = self.expression() if self.accept(":=") else None
        return n.Variable(name.start, self.stop, name, initial=value)

    def _range(self) -> list[n.Node]:
        lower = self.expression()
        self.expect("..")
        return [lower, self.expression()]
