"""A method's bytes to its syntax tree, and back, with the five tables of offsets."""

import struct
from collections.abc import Iterable

from invivo.domains.epl.formats.project import tree as t
from invivo.domains.epl.formats.project.fields import Reader, Writer, u32s
from invivo.domains.epl.formats.project.model import Body
from invivo.formats.binary import DamagedError

_END_CALL, _OMITTED, _NUMBER, _TRUTH, _DATE, _STRING = 0x01, 0x16, 0x17, 0x18, 0x19, 0x1A
_CONSTANT, _LIBRARY_CONSTANT, _VARIABLE, _ADDRESS, _ITEMS, _END_ITEMS = range(0x1B, 0x21)
_CALL, _ENUM = 0x21, 0x23
_NO_RECEIVER, _END_CHAIN, _CHAIN, _MEMBER, _SUBSCRIPT, _INDEX = range(0x36, 0x3C)
_ELSE, _END_ELSE, _END_THEN, _END_CASE, _END_DEFAULT, _END_BODY = range(0x50, 0x56)
_PLAIN, _IF, _IF_TRUE, _SWITCH, _CASE, _DEFAULT, _LOOP, _TAIL = range(0x6A, 0x72)
_END_IF, _END_IF_TRUE, _END_SWITCH = range(0x72, 0x75)
_STARTS = frozenset({_PLAIN, _IF, _IF_TRUE, _SWITCH, _LOOP})
_BLOCK_KINDS = {_IF: 1, _IF_TRUE: 2, _LOOP: 3, _SWITCH: 4}


def read_code(code: bytes, encoding: str) -> t.Block:
    """Decodes a method's code. Raises `DamagedError`."""
    return _Decoder(code, encoding).block(None, 0)


def write_code(block: t.Block, encoding: str) -> Body:
    encoder = _Encoder(encoding)
    encoder.block(block)
    blocks = b"".join(struct.pack("<BII", kind, *ends) for *ends, kind in sorted(encoder.blocks))
    references = (u32s(*each) for each in (encoder.methods, encoder.variables, encoder.constants))
    methods, variables, constants = references
    return Body(u32s(*encoder.lines), blocks, methods, variables, constants, bytes(encoder.code))


def read_value(value: bytes, encoding: str) -> t.Expression:
    """Decodes the value of a constant."""
    return _Decoder(value, encoding).expression(0)


def write_value(value: t.Expression, encoding: str) -> bytes:
    encoder = _Encoder(encoding)
    encoder.expression(value)
    return bytes(encoder.code)


class _Decoder(Reader):
    def block(self, end: int | None, depth: int) -> t.Block:
        self._check(depth)
        found: list[t.Statement] = []
        while not (self.is_done if end is None else self._skips(end)):
            start = self.at
            if (tag := self.take(1)[0]) in _STARTS:
                found.append(self._statement(tag, depth + 1))
                continue
            while not self.is_done and self.data[self.at] not in (*_STARTS, end):
                self.at += 1
            found.append(t.Stray(self.data[start : self.at]))
        return tuple(found)

    def expression(self, depth: int) -> t.Expression:
        tag = self.take(1)[0]
        if tag == _VARIABLE:
            self._expect(_CHAIN)
            return self._chain(depth)
        if tag == _CALL:
            return self._call(depth + 1)
        if tag == _NUMBER:
            return t.Number(*self.fields("d"))
        if tag == _STRING:
            return t.String(self.optional_text() or "")
        if tag == _OMITTED:
            return t.Omitted()
        if tag == _TRUTH:
            return t.Truth(any(self.take(2)))
        if tag == _DATE:
            return t.Date(*self.fields("d"))
        if tag == _CONSTANT:
            return t.UserConstant(self.u32())
        if tag == _ADDRESS:
            return t.MethodAddress(self.u32())
        if tag == _LIBRARY_CONSTANT:
            return t.LibraryConstant(*(each - 1 for each in self.fields("HH")))
        if tag == _ENUM:
            type_number, library, member = self.fields("HHI")
            return t.EnumValue(library - 1, type_number - 1, member - 1)
        if tag == _ITEMS:
            return t.Items(self._until(_END_ITEMS, depth + 1))
        raise self._unexpected()

    def _statement(self, tag: int, depth: int) -> t.Statement:
        if tag == _PLAIN:
            return self._call(0)
        if tag == _LOOP:
            branch = self._branch(_END_BODY, depth)
            self._expect(_TAIL)
            return t.Loop(branch, self._call(0))
        if tag == _IF_TRUE:
            branch = self._branch(_END_THEN, depth)
            self._expect(_END_IF_TRUE)
            return t.If(branch, None)
        if tag == _IF:
            choice = t.If(self._branch(_ELSE, depth), self.block(_END_ELSE, depth))
            self._expect(_END_IF)
            return choice
        self._expect(_CASE)
        cases = [self._branch(_END_CASE, depth)]
        while self._skips(_CASE):
            cases.append(self._branch(_END_CASE, depth))
        self._expect(_DEFAULT)
        otherwise = self.block(_END_DEFAULT, depth)
        self._expect(_END_SWITCH)
        return t.Switch(tuple(cases), otherwise)

    def _branch(self, end: int, depth: int) -> t.Branch:
        return t.Branch(self._call(0), self.block(end, depth))

    def _call(self, depth: int) -> t.Call:
        number, library, flags = self.fields("IhH")
        text, comment, receiver = self.optional_text(), self.optional_text(), None
        if not self._skips(_NO_RECEIVER):
            self._expect(_CHAIN)
            receiver = self._chain(depth)
        arguments = self._until(_END_CALL, depth)
        return t.Call(library, number, arguments, receiver, flags, text, comment)

    def _until(self, end: int, depth: int) -> tuple[t.Expression, ...]:
        self._check(depth)
        found = []
        while not self._skips(end):
            found.append(self.expression(depth))
        return tuple(found)

    def _chain(self, depth: int) -> t.Chain:
        self._check(depth)
        root = self.u32()
        steps: list[t.MemberAccess | t.Subscript] = []
        while not self._skips(_END_CHAIN):
            if self._skips(_MEMBER):
                steps.append(t.MemberAccess(*self.u32s(2)))
            elif not self._skips(_SUBSCRIPT):
                raise self._unexpected()
            elif self._skips(_INDEX):
                steps.append(t.Subscript(t.Number(float(*self.fields("i")))))
            elif self._skips(_CHAIN):
                steps.append(t.Subscript(self._chain(depth + 1)))
            else:
                steps.append(t.Subscript(self.expression(depth + 1)))
        return t.Chain(root, tuple(steps))

    def _skips(self, tag: int) -> bool:
        if self.at >= len(self.data) or self.data[self.at] != tag:
            return False
        self.at += 1
        return True

    def _expect(self, tag: int) -> None:
        if not self._skips(tag):
            raise self._unexpected()

    def _check(self, depth: int) -> None:
        if depth > t.MAX_DEPTH:
            raise DamagedError(f"nested more than {t.MAX_DEPTH} deep")

    def _unexpected(self) -> DamagedError:
        return DamagedError(f"damaged: its code makes no sense at byte {self.at}")


class _Encoder(Writer):
    def __init__(self, encoding: str) -> None:
        super().__init__(encoding)
        self.code = bytearray()
        self.lines: list[int] = []
        self.blocks: list[tuple[int, int, int]] = []
        self.methods: list[int] = []
        self.variables: list[int] = []
        self.constants: list[int] = []

    def block(self, block: Iterable[t.Statement], *ends: int) -> None:
        for statement in block:
            self._statement(statement)
        self.code += bytes(ends)

    def expression(self, node: t.Expression) -> None:
        match node:
            case t.Chain():
                self.variables.append(len(self.code))
                self._put(_VARIABLE)
                self._chain(node)
            case t.Call():
                self._call(_CALL, node)
            case t.Number(value):
                self._put(_NUMBER, "d", value)
            case t.String(text):
                self._put(_STRING)
                self.code += self.optional_text(text)
            case t.Omitted():
                self._put(_OMITTED)
            case t.Truth(truth):
                self._put(_TRUTH, "h", -truth)
            case t.Date(days):
                self._put(_DATE, "d", days)
            case t.UserConstant(item):
                self.constants.append(len(self.code))
                self._put(_CONSTANT, "I", item)
            case t.MethodAddress(item):
                self.methods.append(len(self.code))
                self._put(_ADDRESS, "I", item)
            case t.LibraryConstant(library, number):
                self._put(_LIBRARY_CONSTANT, "HH", library + 1, number + 1)
            case t.EnumValue(library, type_number, member):
                self._put(_ENUM, "HHI", type_number + 1, library + 1, member + 1)
            case t.Items(items):
                self._put(_ITEMS)
                for each in items:
                    self.expression(each)
                self._put(_END_ITEMS)

    def _statement(self, statement: t.Statement) -> None:
        start = len(self.code)
        match statement:
            case t.Call():
                return self._call(_PLAIN, statement)
            case t.Stray(data):
                return self.code.extend(data)
            case t.If(branch, None):
                self._branch(_IF_TRUE, branch, _END_THEN, _END_IF_TRUE)
            case t.If(branch, otherwise):
                self._branch(_IF, branch, _ELSE)
                self.block(otherwise or (), _END_ELSE, _END_IF)
            case t.Switch(cases, otherwise):
                self._put(_SWITCH)
                for case in cases:
                    self._branch(_CASE, case, _END_CASE)
                self._put(_DEFAULT)
                self.block(otherwise, _END_DEFAULT, _END_SWITCH)
            case t.Loop(branch, _):
                self._branch(_LOOP, branch, _END_BODY, _TAIL)
        self.blocks.append((start, len(self.code) - 1, _BLOCK_KINDS[self.code[start]]))
        if isinstance(statement, t.Loop):
            self._call(self.code.pop(), statement.tail)
        return None

    def _branch(self, tag: int, branch: t.Branch, *ends: int) -> None:
        self._call(tag, branch.head)
        self.block(branch.body, *ends)

    def _call(self, tag: int, call: t.Call) -> None:
        start = len(self.code)
        if tag != _CALL:
            self.lines.append(start)
        if call.library in (t.METHOD, t.DLL):
            self.methods.append(start)
        self._put(tag, "IhH", call.number, call.library, call.flags)
        self.code += self.optional_text(call.text) + self.optional_text(call.comment)
        if call.receiver:
            self.variables.append(start)
            self._chain(call.receiver)
        else:
            self._put(_NO_RECEIVER)
        for argument in call.arguments:
            self.expression(argument)
        self._put(_END_CALL)

    def _chain(self, chain: t.Chain) -> None:
        self._put(_CHAIN, "I", chain.root)
        for step in chain.steps:
            if isinstance(step, t.MemberAccess):
                self._put(_MEMBER, "II", step.member, step.owner)
                continue
            self._put(_SUBSCRIPT)
            match step.value:
                case t.Number(value) if abs(value) < 1 << 31 and value == int(value):
                    self._put(_INDEX, "i", int(value))
                case t.Chain() as inner:
                    self._chain(inner)
                case other:
                    self.expression(other)
        self._put(_END_CHAIN)

    def _put(self, tag: int, layout: str = "", *values: float) -> None:
        self.code += struct.pack("<B" + layout, tag, *values)
