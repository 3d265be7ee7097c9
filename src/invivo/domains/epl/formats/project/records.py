"""Turns declarations into records. One that has the name of an earlier one keeps its id."""

import re
from collections.abc import Sequence
from typing import TypeVar

from invivo.domains.epl.formats.project import declarations
from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project import tree as t
from invivo.domains.epl.formats.project.code import write_code, write_value
from invivo.domains.epl.formats.project.compiler import literal_of
from invivo.domains.epl.formats.project.declarations import PUBLIC, Declared, format_declaration
from invivo.domains.epl.formats.project.lexer import T, TextError, is_name, stored, tokens_of
from invivo.domains.epl.formats.project.model import Kind, kind_of
from invivo.domains.epl.formats.project.names import Names, id_in, name_of

Record = TypeVar("Record", bound=m.Item)

_MAX_DIMENSIONS = 255
_LITERALS = T.NUMBER, T.TEXT, T.DATE


def require_name(name: str, line: int = 0) -> None:
    if not is_name(name) or id_in(name) is not None or re.match(r"(?i)_Lib\d", name):
        raise TextError(f"`{name[:60]}` cannot be a name", line, "Use letters, digits and `_`")


class Records:
    """Makes records of declarations.

    `made` has each new item with its declaration. `types` has the types that are being made.
    """

    def __init__(self, names: Names, last_serial: int) -> None:
        self._names, self.last_serial = names, last_serial
        self.made: dict[int, Declared] = {}
        self.types: dict[str, int] = {}

    def new_id(self, kind: int, declared: Declared) -> int:
        require_name(declared.name, declared.line)
        if self.last_serial >= m.SERIAL:
            raise declared.error("the project has used up its ids", "Copy it into a new one")
        self.last_serial += 1
        self.made[number := kind << 24 | self.last_serial] = declared
        return number

    def paired(self, wanted: Sequence[Declared], earlier: Sequence[Record]) -> list[Record | None]:
        """For each declaration, the record that it stands for."""
        waiting: dict[str, list[Record]] = {}
        for each in reversed(earlier):
            waiting.setdefault(name_of(each).upper(), []).append(each)
        found, seen = [], set()
        for declared in wanted:
            key = declared.name.upper()
            if key in seen and not waiting.get(key):
                raise declared.error(f"`{declared.name}` is declared twice")
            seen.add(key)
            found.append(waiting[key].pop() if waiting.get(key) else None)
        return found

    def variables(
        self, wanted: Sequence[Declared], earlier: Sequence[m.Variable], kind: int
    ) -> tuple[m.Variable, ...]:
        pairs = zip(wanted, self.paired(wanted, earlier), strict=True)
        return tuple(self._variable(declared, old, kind) for declared, old in pairs)

    def method(self, declared: Declared, old: m.Method | None, owner: int) -> m.Method:
        blank = write_code((t.Call(),), self._names.encoding)
        method = old or m.Method(self.new_id(Kind.METHOD, declared), "", owner, blank)
        if not (old and self._is_unchanged(declared, old)):
            _, returns, access, _ = declared.slots
            flags = self._flags(declared, access, {PUBLIC: m.METHOD_PUBLIC}, method.flags)
            method = self._titled(declared, method)._replace(flags=flags)
            method = method._replace(returns=self._type(declared, returns, method.returns))
        # A local can become a parameter.
        wanted = sorted(declared.children, key=lambda each: each.keyword != "参数")
        found = self.variables(wanted, (*method.parameters, *method.locals), Kind.LOCAL)
        count = sum(each.keyword == "参数" for each in wanted)
        return method._replace(parameters=found[:count], locals=found[count:])

    def assembly(self, declared: Declared, old: m.Assembly) -> m.Assembly:
        base, is_a_class = declared.slots[1], kind_of(old.id) == Kind.CLASS
        if base and not is_a_class:
            raise declared.error("an assembly cannot become a class", "`write` a new page")
        has_base = base not in ("", declarations.ROOT_CLASS_NAME)
        code = self._type(declared, base, old.base) if has_base else 0
        ancestors = (code, *(x.id for x in self._names.lineage(code)))
        if code and (kind_of(code) != Kind.CLASS or old.id in ancestors):
            raise declared.error(f"`{base}` cannot be the base of this class")
        is_root = old.base in (0, m.ROOT_CLASS)
        return self._titled(declared, old)._replace(
            base=code or (old.base if is_root or not is_a_class else m.ROOT_CLASS),
            variables=self.variables(declared.children, old.variables, Kind.FIELD),
        )

    def visibility(self, declared: Declared, old: m.Assembly) -> int:
        flags = self._names.flags_of(old)
        return self._flags(declared, declared.slots[2], {PUBLIC: m.TYPE_PUBLIC}, flags)

    def structs(self, wanted: Sequence[Declared], earlier: Sequence[m.Struct]) -> list[m.Struct]:
        pairs = zip(wanted, self.paired(wanted, earlier), strict=True)
        structs = [old or m.Struct(self.new_id(Kind.STRUCT, x), "") for x, old in pairs]
        self.types |= {x.name.upper(): each.id for x, each in zip(wanted, structs, strict=True)}
        return [
            self._titled(x, each)._replace(
                flags=self._flags(x, x.slots[1], {PUBLIC: m.TYPE_PUBLIC}, each.flags),
                members=self.variables(x.children, each.members, Kind.MEMBER),
            )
            for x, each in zip(wanted, structs, strict=True)
        ]

    def dll(self, declared: Declared, old: m.Dll | None) -> m.Dll:
        dll = old or m.Dll(self.new_id(Kind.DLL, declared), "")
        _, returns, file, entry, access, _ = declared.slots
        return self._titled(declared, dll)._replace(
            returns=self._type(declared, returns, dll.returns),
            flags=self._flags(declared, access, {PUBLIC: m.ITEM_PUBLIC}, dll.flags),
            file=stored(file.strip('"“”')),
            entry=stored(entry.strip('"“”')),
            parameters=self.variables(declared.children, dll.parameters, Kind.DLL_PARAMETER),
        )

    def constant(self, declared: Declared, old: m.Constant | None) -> m.Constant:
        if old and self._is_unchanged(declared, old):
            return old
        is_a_value = declared.keyword == "常量"
        if is_a_value != (not old or kind_of(old.id) == Kind.CONSTANT):
            raise declared.error("an image or a sound cannot be written as text", "Use the IDE")
        constant = old or m.Constant(self.new_id(Kind.CONSTANT, declared), "", b"")
        flags = self._flags(declared, declared.slots[-2], {PUBLIC: m.ITEM_PUBLIC}, constant.flags)
        constant = self._titled(declared, constant)._replace(flags=flags)
        if not is_a_value or (old and declared.slots[1] == declarations.value_of(self._names, old)):
            return constant
        value = _value(declared, declared.slots[1])
        flags &= ~m.UNPARSED_VALUE
        if not isinstance(value, t.String):
            flags &= ~m.LONG_TEXT
        return constant._replace(value=write_value(value, self._names.encoding), flags=flags)

    def _variable(self, declared: Declared, old: m.Variable | None, kind: int) -> m.Variable:
        is_parameter = declared.keyword == "参数" and kind == Kind.LOCAL
        if old and self._is_unchanged(declared, old, is_parameter):
            return old
        variable = old or m.Variable(self.new_id(kind, declared), "")
        _, type_name, words, *bounds, _ = declared.slots
        others = m.STATIC | m.BY_REFERENCE | m.OPTIONAL | m.ARRAY
        known = declarations.FLAG_WORDS[declarations.PARAMETER if is_parameter else kind]
        return self._titled(declared, variable)._replace(
            type=self._type(declared, type_name, variable.type),
            flags=self._flags(declared, words, known, variable.flags & ~others),
            bounds=_bounds(declared, "".join(bounds)),
        )

    def _is_unchanged(self, declared: Declared, old: m.Item, is_parameter: bool = False) -> bool:
        return format_declaration(self._names, old, is_parameter) == declared.text.lstrip()

    def _titled(self, declared: Declared, item: Record) -> Record:
        keeps_name = item.id not in self.made and name_of(item) == declared.name
        name = item.name if keeps_name else declared.name
        if name != item.name:
            require_name(name, declared.line)
        return item._replace(name=name, comment=stored(declared.slots[-1]))  # type: ignore[return-value]

    def _type(self, declared: Declared, name: str, old: int) -> int:
        if old != m.ROOT_CLASS and self._names.type_name(old) == name:
            return old
        if name and not (found := self.types.get(name.upper()) or self._names.type_named(name)):
            next_step = "Declare it first. A library's type without its .fne is written _Lib1Type0"
            raise declared.error(f"`{name[:60]}` is no known type", next_step)
        return (found or 0) if name else 0

    def _flags(self, declared: Declared, words: str, known: dict[str, int], old: int) -> int:
        if unknown := set(words.split()) - known.keys():
            allowed = " or ".join(known) or "nothing"
            raise declared.error(f"that slot takes {allowed}, not `{min(unknown)[:30]}`")
        return old & ~sum(known.values()) | sum(known[each] for each in set(words.split()))


def _bounds(declared: Declared, text: str) -> tuple[int, ...]:
    parts = re.split("[,，]", text.strip('"“”')) if text.strip('"“”') else []
    if len(parts) > _MAX_DIMENSIONS or not all(re.fullmatch(r" *[0-9]{1,9} *", x) for x in parts):
        raise declared.error('the bounds of an array are written like "0" or "3,4"')
    return tuple(map(int, parts))


def _value(declared: Declared, slot: str) -> t.Expression:
    *tokens, _ = tokens_of(slot[1:-1] if slot[:1] == slot[-1:] == '"' else slot)
    is_negative = [(x.sign or x.kind) for x in tokens] == ["-", T.NUMBER]
    if not tokens:
        return t.Omitted()
    is_literal = tokens[0].kind in _LITERALS or tokens[0].sign in ("真", "假")
    if not is_negative and (len(tokens) > 1 or not is_literal):
        raise declared.error('a constant is written like "3", "“text”", "真" or "[2025年1月31日]"')
    try:
        value = literal_of(tokens[-1])
    except TextError as error:
        raise declared.error(str(error)) from None
    return t.Number(-value.value) if is_negative and isinstance(value, t.Number) else value
