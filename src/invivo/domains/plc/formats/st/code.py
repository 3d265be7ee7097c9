"""Parses expressions and statements."""

from invivo.domains.plc.formats.st import cursor
from invivo.domains.plc.formats.st import nodes as n
from invivo.domains.plc.formats.st.cursor import Cursor, ParseError, is_name
from invivo.domains.plc.formats.st.lexer import T, Token
from invivo.domains.plc.formats.st.pages import SECTIONS

COMPARISONS = frozenset({"=", "<>", "<", ">", "<=", ">="})
LOGIC = frozenset({"AND", "&", "OR", "XOR", "AND_THEN", "OR_ELSE", "NOT"})
_BINARY = COMPARISONS | LOGIC - {"NOT"} | {"+", "-", "*", "/", "**", "MOD"}
_LITERALS = (T.NUMBER, T.TYPED, T.STRING, T.ADDRESS)
_ENDS = cursor.CLOSERS | cursor.UNIT_WORDS | SECTIONS | {"END_IMPLEMENTATION", ""}
_RESUMES = _ENDS | cursor.OPENERS | {";"}
_MEMBERS = ("METHOD", "PROPERTY", "ACTION")
_IN_LABELS = (".", "..", ",", "-", "+", "#")


class CodeParser(Cursor):
    """The part of the parser that reads expressions and statements."""

    def expression(self) -> n.Node:
        self.deepen()
        start, operands, operators = self.token.start, [], set()
        while True:
            while sign := self.accept("-", "+", "NOT"):
                operators.add(sign.key)
            operands.append(self._postfixed())
            if self.token.key not in _BINARY:
                break
            operators.add(self.take().key)
        self.depth -= 1
        return n.Chain(start, self.stop, operands, operators) if operators else operands[0]

    def initial_value(self) -> n.Node:
        """Parses an initial value, except CODESYS 2.3's array values without brackets."""
        start = self.token.start
        self.deepen()
        if self.accept("["):
            items = [] if self.token.key == "]" else self.listed(self.array_item)
            self.expect("]")
            value: n.Node = n.ArrayValue(start, self.stop, items)
        elif self._starts_fields():
            self.accept("STRUCT")
            fields = self.arguments()
            value = n.StructValue(start, self.stop, fields)
        else:
            value = self.expression()
        self.depth -= 1
        return value

    def array_item(self) -> tuple[n.Node | None, n.Node | None]:
        if self.token.kind is not T.NUMBER or self.peek().key != "(":
            return None, self.initial_value()
        count = self._primary()
        self.take()
        value = None if self.token.key == ")" else self.initial_value()
        self.expect(")")
        return count, value

    def arguments(self) -> list[n.Argument]:
        self.expect("(")
        found = []
        while not self.accept(")"):
            found.append(self._argument())
            if not self.accept(",") and self.token.key != ")":
                raise self.expected("`,` or `)`")
        return found

    def statements(self, code: list[n.Node], in_case: bool = False) -> None:
        """Parses statements into `code`. An error in a simple one loses only that one."""
        self.deepen()
        depth = self.depth
        while not (self.token.key in _ENDS or self.starts_member() or (in_case and self._labels())):
            if self.token.key in cursor.OPENERS:
                self._compound(code)
                continue
            first = self.at
            try:
                self._simple(code)
            except ParseError as error:
                self.recover(error, first, depth, _RESUMES)
        self.depth -= 1

    def starts_member(self) -> bool:
        return self.token.key in _MEMBERS and is_name(self.peek()) and self.peek(2).key != "="

    def _simple(self, code: list[n.Node]) -> None:
        if self.accept(";"):
            return
        if self.token.key == "CONTINUE" and self.peek().key == ";":
            self.take()
        elif self.token.key == "JMP" and is_name(self.peek()):
            self.take()
            self.take()
        elif is_name(self.token) and self.peek().key == ":":
            self.take()
            self.take()
            return
        elif self.accept("RETURN"):
            if self.token.key == "(":
                code.append(self.expression())
        elif not self.accept("EXIT"):
            if not (is_name(self.token) or self.token.kind is T.ADDRESS or self.token.key in "(."):
                raise self.misplaced()
            target = self._postfixed()
            if self.token.key == "=":
                raise ParseError(self.token.start, "`=` compares: an assignment needs `:=`")
            code.append(self._assigned(target))
        self.expect(";")

    def _assigned(self, target: n.Node) -> n.Node:
        """Parses an assignment, if one follows. `S=` is two tokens, since `S` is a name too."""
        if self.token.key in ("S", "R", "REF") and self.peek().key == "=":
            operator = self.take().key + self.take().key
        elif sign := self.accept(":=", "?="):
            operator = sign.key
        else:
            return target
        self.deepen()
        value = self._assigned(self.initial_value())
        self.depth -= 1
        return n.Assignment(target.start, self.stop, target, operator, value)

    def _compound(self, code: list[n.Node]) -> None:
        opener = self.take()
        match opener.key:
            case "IF":
                self._guarded(code, "THEN")
                while self.accept("ELSIF"):
                    self._guarded(code, "THEN")
                following = self.token, self.peek()
                self._after(code, "ELSE")
                between = self.text[following[0].start : following[1].stop].upper().split(" ")
                if between == ["ELSE", "IF"] and self.token.key != "END_IF":
                    message = "`ELSE IF` needs an `END_IF` of its own: write `ELSIF`"
                    raise ParseError(following[0].start, message)
            case "CASE":
                self._case(code)
            case "FOR":
                counter = self._postfixed()
                if self.token.key != ":=":
                    raise self.expected("`:=`")
                code.append(self._assigned(counter))
                self.expect("TO")
                code.append(self.expression())
                if self.accept("BY"):
                    code.append(self.expression())
                self.expect("DO")
                self.statements(code)
            case "WHILE":
                self._guarded(code, "DO")
            case "REPEAT":
                self.statements(code)
                self._close(opener, "UNTIL")
                code.append(self._condition())
                self.accept(";")
            case _:
                self.statements(code)
                while self.accept("__CATCH"):
                    caught = self.arguments() if self.token.key == "(" else []
                    code += [each.value for each in caught if each.value]
                    self.statements(code)
                self._after(code, "__FINALLY")
        self._close(opener, "__ENDTRY" if opener.key == "__TRY" else f"END_{opener.key}")

    def _case(self, code: list[n.Node]) -> None:
        selector = self.expression()
        code.append(case := n.Case(selector.start, selector.stop, selector, []))
        self.expect("OF")
        while self.token.key not in _ENDS:
            case.labels.append(self.expression())
            while self.accept(",", ".."):
                case.labels.append(self.expression())
            self.expect(":")
            self.statements(code, in_case=True)
        self._after(code, "ELSE")

    def _labels(self) -> bool:
        ahead, was_value = 0, False
        while True:
            token = self.peek(ahead)
            is_value = is_name(token) or token.kind in _LITERALS or token.key in ("TRUE", "FALSE")
            if not (is_value or token.key in _IN_LABELS) or (is_value and was_value):
                return token.key == ":" and ahead > 0
            ahead, was_value = ahead + 1, is_value

    def _guarded(self, code: list[n.Node], keyword: str) -> None:
        code.append(self._condition())
        self.expect(keyword)
        self.statements(code)

    def _after(self, code: list[n.Node], keyword: str) -> None:
        if self.accept(keyword):
            self.statements(code)

    def _close(self, opener: Token, closer: str) -> None:
        if self.accept(closer):
            return
        if self.token.key in cursor.CLOSERS and not self.token.key.startswith("END_"):
            raise self.misplaced()
        found = "the end" if self.is_done else f"`{self.token.text}`"
        raise ParseError(opener.start, f"this `{opener.key}` has no `{closer}` before {found}")

    def _condition(self) -> n.Node:
        value = self._assigned(self.expression())
        return n.Condition(value.start, value.stop, value)

    def _argument(self) -> n.Argument:
        if self.token.key == "NOT" and self.peek(2).key == "=>":
            self.take()
        if self.token.kind is not T.WORD or self.peek().key not in (":=", "=>"):
            return n.Argument(None, self.initial_value())
        name, sign = self.take(), self.take()
        value = None if self.token.key in (",", ")") else self._assigned(self.initial_value())
        return n.Argument(name, value, sign.key == "=>")

    def _starts_fields(self) -> bool:
        """Whether a structure's value starts here, and not an expression like `(a := 1) > 0`."""
        if self.token.key == "STRUCT":
            return True
        if self.token.key != "(" or self.peek(2).key != ":=":
            return False
        ahead, depth = 1, 1
        while depth and (key := self.peek(ahead).key) not in _RESUMES:
            ahead += 1
            depth += {"(": 1, ")": -1}.get(key, 0)
        return self.peek(ahead).key not in _BINARY

    def _postfixed(self) -> n.Node:
        node, depth = self._primary(), self.depth
        start = node.start
        while not isinstance(node, n.Literal):
            if self.accept(".", "#"):
                if self.token.kind not in (T.WORD, T.NUMBER, T.ADDRESS):
                    raise self.expected("a name")
                token = self.take()
                node = n.MemberAccess(start, token.stop, node, token)
            elif self.accept("["):
                indexes = self.listed(self.expression)
                self.expect("]")
                node = n.Index(start, self.stop, node, indexes)
            elif self.accept("^"):
                node = n.Dereference(start, self.stop, node)
            elif self.token.key == "(":
                arguments = self.arguments()
                node = n.Call(start, self.stop, node, arguments)
            else:
                break
            self.deepen()
        self.depth = depth
        return node

    def _primary(self) -> n.Node:
        token = self.token
        is_operator_call = token.key in ("AND", "OR", "XOR", "MOD") and self.peek().key == "("
        if is_name(token) or is_operator_call:
            return n.Name(token.start, token.stop, self.take())
        if token.kind in _LITERALS or token.key in ("TRUE", "FALSE"):
            return n.Literal(token.start, token.stop, self.take())
        if self.accept("."):
            name = self.name()
            return n.Name(token.start, name.stop, name, is_global=True)
        if not self.accept("("):
            raise self.expected("a value")
        inner = self._assigned(self.expression())
        self.expect(")")
        return n.Chain(token.start, self.stop, [inner], set())
