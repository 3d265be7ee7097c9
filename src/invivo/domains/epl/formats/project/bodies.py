"""Converts between a method's syntax tree and its lines of text."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from invivo.domains.epl.formats.project import tree as t
from invivo.domains.epl.formats.project.compiler import Compiler
from invivo.domains.epl.formats.project.lexer import NAME, TextError, stored
from invivo.domains.epl.formats.project.printing import Printer, comment, visible
from invivo.domains.epl.formats.project.scopes import Scope

_LOOPS = {3: "判断循环", 5: "循环判断", 7: "计次循环", 9: "变量循环"}
_HEADS = {
    "如果": t.IF,
    "如果真": t.IF_TRUE,
    "判断开始": t.SWITCH,
    "判断": t.SWITCH,
    **{f"{name}首": number for number, name in _LOOPS.items()},
    **{f"{name}尾": number + 1 for number, name in _LOOPS.items()},
}
_BARE = "否则", "如果结束", "如果真结束", "默认", "判断结束"
_FIRST_WORD = re.compile(rf"\s*([.．。]?)\s*({NAME.pattern})?")
_INDENT = "    "
_BLANK: t.Block = (t.Call(),)


class Line(NamedTuple):
    """A line of a body. `keyword` is empty in a plain statement. `text` has no indentation."""

    keyword: str
    call: t.Call | None
    text: str = ""
    depth: int = 0

    def __str__(self) -> str:
        return _INDENT * self.depth + self.text if self.text else ""


def lines_of(block: t.Block, scope: Scope) -> list[Line]:
    return list(_lines(block, Printer(scope), 0))


def compile_line(text: str, scope: Scope) -> tuple[Line, Compiler]:
    """Compiles a line. One with an unresolved name is kept as text, as the IDE keeps it."""
    first = _FIRST_WORD.match(text)
    assert first
    keyword = first[2] if first[2] in (*_HEADS, *_BARE) else ""
    compiler = Compiler(scope, text)
    if first[1] and not keyword:
        raise TextError(f"`.{first[2] or ''}` cannot stand among statements")
    if keyword in _BARE:
        compiler.bare()
        return Line(keyword, None, text), compiler
    call = compiler.head(_HEADS[keyword]) if keyword else compiler.statement()
    if not compiler.is_bound:
        source = keyword.removesuffix("开始") + text[first.end() :] if keyword else text.lstrip()
        call = t.Call(flags=t.UNPARSED, text=stored(source))
    return Line(keyword, call, text), compiler


def compile_body(
    texts: Sequence[str], first: int, scope: Scope, earlier: Sequence[Line] = ()
) -> t.Block:
    """Compiles the lines of a body, numbered from `first`.

    Text is lossy, so a line that reads like an `earlier` one keeps that one's tree.
    """
    known: dict[str, deque[Line]] = defaultdict(deque)
    for each in earlier:
        known[each.text].append(each)
    lines = []
    for at, text in enumerate(each.lstrip() for each in texts):
        try:
            line = known[text].popleft() if known[text] else None
            if line is None or (line.call and line.call.text):
                line = _recompile(text, scope, line)
        except TextError as error:
            raise TextError(str(error), first + at) from None
        # The editor's marks for folded lines hold lengths, which would be wrong now.
        flags = line.call.flags & ~(t.UNFOLDED | t.FOLD_MARKER) if line.call else 0
        lines.append(line._replace(call=line.call and replace(line.call, flags=flags)))
    return _Nesting(lines, first).whole()


def _recompile(text: str, scope: Scope, earlier: Line | None) -> Line:
    """Compiles a line, also one that was kept as text, since its names may be declared by now."""
    try:
        line, compiler = compile_line(text, scope)
    except TextError:
        if earlier is None:
            raise
        return earlier
    is_better = compiler.is_bound and not text.startswith("'")
    return line if earlier is None or (is_better and line.keyword == earlier.keyword) else earlier


def _lines(block: t.Block, printer: Printer, depth: int) -> Iterator[Line]:
    def line(keyword: str, call: t.Call | None, head: t.Call) -> Line:
        text = f".{keyword}"
        if call and not keyword:
            text = printer.statement(call)
        elif call and call.text is not None:
            text = comment(call, text + visible(_FIRST_WORD.sub("", call.text, 1)))
        elif call:
            text = comment(call, f"{text} {printer.arguments(call)}")
        if text and head.flags & t.DISABLED:
            text = f"' {text}"
        return Line(keyword, call, text, depth)

    def branch(keyword: str, part: t.Branch) -> Iterator[Line]:
        yield line(keyword, part.head, part.head)
        yield from _lines(part.body, printer, depth + 1)

    for each in block:
        match each:
            case t.Call():
                yield line("", each, each)
            case t.If(part, None):
                yield from branch("如果真", part)
                yield line("如果真结束", None, part.head)
            case t.If(part, otherwise):
                yield from branch("如果", part)
                yield line("否则", None, part.head)
                yield from _lines(otherwise or (), printer, depth + 1)
                yield line("如果结束", None, part.head)
            case t.Switch(cases, otherwise):
                for at, case in enumerate(cases):
                    yield from branch("判断" if at else "判断开始", case)
                yield line("默认", None, cases[0].head)
                yield from _lines(otherwise, printer, depth + 1)
                yield line("判断结束", None, cases[0].head)
            case t.Loop(part, tail):
                name = _loop_name(part.head, tail)
                yield from branch(f"{name}首", part)
                yield line(f"{name}尾", tail, tail)


def _loop_name(head: t.Call, tail: t.Call) -> str:
    written = (x for x in _LOOPS.values() if x in f"{head.text}"[:8] + f"{tail.text}"[:8])
    return _LOOPS.get(head.number) or _LOOPS.get(tail.number - 1) or next(written, _LOOPS[3])


class _Nesting:
    def __init__(self, lines: Sequence[Line], first: int) -> None:
        self._lines, self._first, self._at = lines, first, 0

    def whole(self) -> t.Block:
        block = self._block(0)
        if self._at < len(self._lines):
            raise self._error(f"`.{self._lines[self._at].keyword}` closes nothing", self._at)
        return block

    def _block(self, depth: int) -> t.Block:
        if depth > t.MAX_DEPTH:
            raise self._error(f"blocks are nested more than {t.MAX_DEPTH} deep", self._at - 1)
        found: list[t.Statement] = []
        while self._at < len(self._lines):
            keyword, call, *_ = self._lines[start := self._at]
            if not call or keyword == "判断" or keyword.endswith("尾"):
                break
            self._at += 1
            found.append(self._compound(keyword, call, start, depth + 1) if keyword else call)
        # The IDE never has an empty block.
        return tuple(found) or _BLANK

    def _compound(self, keyword: str, head: t.Call, start: int, depth: int) -> t.Statement:
        branches = [t.Branch(head, self._block(depth))]
        if keyword.endswith("首"):
            return t.Loop(branches[0], self._close(f"{keyword[:-1]}尾", start) or head)
        while keyword == "判断开始" and (case := self._accept("判断")):
            branches.append(t.Branch(case.call or head, self._block(depth)))
        turn = {"如果": "否则", "判断开始": "默认"}.get(keyword)
        otherwise = self._block(depth) if turn and self._accept(turn) else _BLANK
        self._close(f"{keyword.removesuffix('开始')}结束", start)
        if keyword == "判断开始":
            return t.Switch(tuple(branches), otherwise)
        return t.If(branches[0], otherwise if turn else None)

    def _accept(self, keyword: str) -> Line | None:
        if self._at == len(self._lines) or self._lines[self._at].keyword != keyword:
            return None
        self._at += 1
        return self._lines[self._at - 1]

    def _close(self, keyword: str, start: int) -> t.Call | None:
        if not (line := self._accept(keyword)):
            raise self._error(f"this `.{self._lines[start].keyword}` has no `.{keyword}`", start)
        return line.call

    def _error(self, problem: str, at: int) -> TextError:
        return TextError(problem, self._first + at)
