"""The lines that declare something: a keyword, and slots with commas between them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.code import read_value
from invivo.domains.epl.formats.project.lexer import TextError
from invivo.domains.epl.formats.project.model import Kind, kind_of
from invivo.domains.epl.formats.project.names import Names, name_of
from invivo.domains.epl.formats.project.printing import literal, visible
from invivo.domains.epl.formats.project.tree import String
from invivo.formats.binary import DamagedError

ROOT_CLASS_NAME, PUBLIC = "<对象>", "公开"
ASSEMBLY, METHOD = "程序集", "子程序"
KEYWORDS: dict[int, str] = {
    **dict.fromkeys((Kind.ASSEMBLY, Kind.WINDOW_ASSEMBLY, Kind.CLASS), ASSEMBLY),
    Kind.FIELD: "程序集变量",
    Kind.METHOD: METHOD,
    Kind.LOCAL: "局部变量",
    Kind.GLOBAL: "全局变量",
    Kind.STRUCT: "数据类型",
    Kind.MEMBER: "成员",
    Kind.DLL: "DLL命令",
    Kind.DLL_PARAMETER: "参数",
    Kind.CONSTANT: "常量",
    Kind.IMAGE: "图片",
    Kind.SOUND: "声音",
}
# By the kind of variable. A method's parameters have ids like its locals.
PARAMETER = -1
FLAG_WORDS: dict[int, dict[str, int]] = {
    PARAMETER: {"参考": m.BY_REFERENCE, "可空": m.OPTIONAL, "数组": m.ARRAY},
    Kind.DLL_PARAMETER: {"传址": m.BY_REFERENCE, "数组": m.ARRAY},
    Kind.LOCAL: {"静态": m.STATIC},
    Kind.GLOBAL: {PUBLIC: m.GLOBAL_PUBLIC},
    Kind.MEMBER: {"传址": m.BY_REFERENCE},
    Kind.FIELD: {},
}
_SLOTS = {
    **dict.fromkeys((ASSEMBLY, METHOD, "参数", "常量"), 4),
    **dict.fromkeys(("程序集变量", "局部变量", "全局变量", "成员"), 5),
    **dict.fromkeys(("数据类型", "图片", "声音"), 3),
    "DLL命令": 6,
}
_CHILDREN = {
    ASSEMBLY: ("程序集变量",),
    METHOD: ("参数", "局部变量"),
    "数据类型": ("成员",),
    "DLL命令": ("参数",),
}
_INNER = {each for words in _CHILDREN.values() for each in words}
_LINE = re.compile(rf"\s*[.．。]({'|'.join([*_SLOTS, '版本', '支持库'])})(?:\s+|$)")
_SLOT = re.compile(r'\s*("“.*?”"|"[^"]*"|[^,，]*?)\s*(?:[,，]|$)')


@dataclass
class Declared:
    """A declaration at `line`, counted from 1. A method's `body` starts at `body_line`."""

    keyword: str
    text: str
    line: int
    children: "list[Declared]" = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    body_line: int = 0

    @property
    def name(self) -> str:
        return next(self._slots())[1]

    @property
    def slots(self) -> list[str]:
        return [text for _, text in self._slots()]

    @property
    def columns(self) -> list[int]:
        return [start for start, _ in self._slots()]

    def error(self, problem: str, next_step: str = "Correct that line") -> TextError:
        return TextError(problem, self.line, next_step)

    def _slots(self) -> Iterator[tuple[int, str]]:
        """The column and text of each slot. The last is the comment, which can have commas."""
        at = self.text.index(self.keyword) + len(self.keyword)
        for _ in range(_SLOTS[self.keyword] - 1):
            match = _SLOT.match(self.text, at)
            assert match
            yield match.start(1), match[1]
            at = match.end()
        yield at, self.text[at:].removeprefix(" ")


def outline(lines: Sequence[str]) -> list[Declared]:
    """Groups lines into declarations. One blank line on each side of a body is not a part of it."""
    found: list[Declared] = []
    for number, text in enumerate(lines, 1):
        last, match = found[-1] if found else None, _LINE.match(text)
        if not match and last and last.keyword == METHOD:
            last.body_line = last.body_line or number
            last.body.append(text)
        elif not match:
            if text.strip():
                raise TextError(f"only a method can have code: `.{METHOD}` is missing", number)
        elif match[1] in _INNER:
            allowed = _CHILDREN.get(last.keyword, ()) if last else ()
            if not last or match[1] not in allowed or "".join(last.body).strip():
                raise TextError(f"`.{match[1]}` must follow the header that it belongs to", number)
            last.children.append(Declared(match[1], text, number))
            last.body, last.body_line = [], 0
        elif match[1] in _SLOTS:
            found.append(Declared(match[1], text, number))
    for each in found:
        if each is not found[-1] and each.body and not each.body[-1].strip():
            each.body.pop()
        if each.body and not each.body[0].strip():
            each.body, each.body_line = each.body[1:], each.body_line + 1
    return found


def format_declaration(names: Names, item: m.Item, is_parameter: bool = False) -> str:
    keyword = "参数" if is_parameter else KEYWORDS.get(kind_of(item.id), "局部变量")
    slots = [name_of(item), *_middle(names, item, is_parameter), visible(item.comment)]
    while not slots[-1]:
        slots.pop()
    return f".{keyword} {', '.join(slots)}"


def value_of(names: Names, constant: m.Constant) -> str:
    try:
        value = read_value(constant.value, names.encoding)
    except DamagedError:
        return '"<unreadable>"'
    if constant.flags & m.LONG_TEXT and isinstance(value, String):
        return f'"<文本长度: {len(value.value.encode(names.encoding, "surrogateescape"))}>"'
    return f'"{text}"' if (text := literal(value)) else ""


def _middle(names: Names, item: m.Item, is_parameter: bool) -> list[str]:
    match item:
        case m.Variable():
            kind = PARAMETER if is_parameter else kind_of(item.id)
            words = FLAG_WORDS.get(kind, {}).items()
            flags = " ".join(x for x, bit in words if item.flags & bit)
            slots = [names.type_name(item.type), flags]
            bounds = f'"{",".join(map(str, item.bounds))}"' if item.bounds else ""
            return slots if kind in (PARAMETER, Kind.DLL_PARAMETER) else [*slots, bounds]
        case m.Method():
            return [names.type_name(item.returns), _access(item.flags & m.METHOD_PUBLIC)]
        case m.Assembly():
            is_root = item.base in (0, m.ROOT_CLASS)
            base = ROOT_CLASS_NAME if is_root else names.type_name(item.base)
            access = _access(names.flags_of(item) & m.TYPE_PUBLIC)
            return [base if kind_of(item.id) == Kind.CLASS else "", access]
        case m.Struct():
            return [_access(item.flags & m.TYPE_PUBLIC)]
        case m.Dll():
            texts = (f'"{visible(each)}"' if each else "" for each in (item.file, item.entry))
            return [names.type_name(item.returns), *texts, _access(item.flags & m.ITEM_PUBLIC)]
        case m.Constant():
            value = [value_of(names, item)] if kind_of(item.id) == Kind.CONSTANT else []
            return [*value, _access(item.flags & m.ITEM_PUBLIC)]
    return []


def _access(public_bit: int) -> str:
    return PUBLIC if public_bit else ""
