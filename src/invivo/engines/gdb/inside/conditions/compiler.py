"""Walks an expression's tree as the interpreter does, but makes code instead of values."""

from __future__ import annotations

from typing import Callable

import gdb

from .. import names, rust_syntax, scope
from ..arithmetic import COMPARISONS, acts_as, promoted
from ..forms import size_of
from ..interpreter import Interpreter
from ..problems import Json, UnknownNameError
from ..records import REFERENCES, bare
from . import arithmetic
from .access import Access, Span
from .operands import (
    UNDECIDED,
    Code,
    NotCompiledError,
    Operand,
    computed,
    constant,
    is_float,
    known,
    number,
    require,
)
from .variables import Model, locate

# Code can hold an operand several times, so nesting multiplies its size.
_MAX_OPERATIONS = 2000
# The supervisor runs it by recursion.
_MAX_DEPTH = 128


def compile_condition(
    tree: Json, model: Json, modules: dict[str, str], aliases: dict[str, str]
) -> Json:
    """Compile for where the model thread stands. `unknown` has the names that were not found."""
    compiler = _Compiler(Model(**model), Interpreter(0, modules, aliases))
    code = compiler.truth_or_undecided(tree)
    is_useful = code != UNDECIDED and _is_small(code)
    return {"compiled": code if is_useful else None, "unknown": compiler.unknown}


def _is_small(code: Code) -> bool:
    level, count = [code], 0
    for _depth in range(_MAX_DEPTH):
        count += len(level)
        if not level or count > _MAX_OPERATIONS:
            break
        level = [each for node in level for each in node if isinstance(each, list)]
    return not level


class _Compiler:
    """Leaves names, types and literals to the `interpreter`, so that they mean the same."""

    def __init__(self, model: Model, interpreter: Interpreter) -> None:
        self.unknown: list[str] = []
        self._model = model
        self._interpreter = interpreter
        self._language = interpreter.language
        self._access = Access(model)

    def truth_or_undecided(self, node: Json) -> Code:
        try:
            return self._scalar(node).content()
        except UnknownNameError as problem:
            self.unknown += [problem.name] if problem.name else []
        except Exception:
            # gdb and pretty-printers raise all kinds. The interpreter reports them at the hit.
            return UNDECIDED
        return UNDECIDED

    def _value(self, node: Json) -> Operand:
        require(node["node"] in _COMPILERS)
        result = _COMPILERS[node["node"]](self, node)
        return self._access.inside(result) if result.bare.code in REFERENCES else result

    def _scalar(self, node: Json) -> Operand:
        return self._access.as_scalar(self._value(node))

    def _operand(self, node: Json) -> Operand:
        value = self._value(node)
        kind = acts_as(node, value.type, value.bit_size)
        return value if kind is None else Operand(kind, number=value.content())

    def _constant(self, node: Json) -> Operand:
        value = self._interpreter.value(node)
        if node["type"] != "string":
            return constant(value)
        require(bare(value).target().sizeof == 1)
        return Operand(value.type, literal=node["value"].encode())

    def _name(self, node: Json) -> Operand:
        found = self._interpreter.look_up(node)
        if found is None:
            this = self._local(self._interpreter.locals["this"])
            return self._access.member_of(this, node["name"])
        if isinstance(found, scope.Variable):
            return self._local(found)
        value = names.value_of(found, gdb.newest_frame())
        return locate(self._model, found, value)

    def _local(self, variable: scope.Variable) -> Operand:
        return locate(self._model, variable.symbol, variable.value())

    def _member_access(self, node: Json) -> Operand:
        return self._access.member_of(self._value(node["operand"]), node["name"])

    def _index(self, node: Json) -> Operand:
        return self._access.subscript(self._value(node["operand"]), self._value(node["key"]))

    def _unary(self, node: Json) -> Operand:
        sign, operand = node["operator"], node["operand"]
        if sign == "&":
            return self._address(operand)
        if sign == "*":
            return self._access.inside(self._value(operand))
        value = self._access.as_scalar(self._operand(operand))
        if sign == "!" and not (self._language == "rust" and rust_syntax.inverts_bits(value.type)):
            return _boolean(["!", value.content()])
        return arithmetic.apply_sign(sign.replace("!", "~"), value, self._language)

    def _address(self, node: Json) -> Operand:
        value = self._value(node)
        require(not value.bare.dynamic)
        return computed(value.type.pointer(), known(value.address))

    def _binary(self, node: Json) -> Operand:
        node = rust_syntax.regrouped(node) if self._language == "rust" else node
        sign, access = node["operator"], self._access
        if sign in ("&&", "||"):
            first = self._scalar(node["left"]).content()
            return _boolean([sign, first, self.truth_or_undecided(node["right"])])
        if self._language == "rust":
            left, right = rust_syntax.operands(node, self._operand, lambda each: each.type)
        else:
            left, right = self._operand(node["left"]), self._operand(node["right"])
        if sign not in COMPARISONS:
            left, right = access.as_scalar(left), access.as_scalar(right)
            return arithmetic.calculate(sign, left, right, self._language)
        if left.bare.code == right.bare.code == gdb.TYPE_CODE_PTR:
            return _boolean([sign, left.content(), right.content()])
        if access.is_text(left) and access.is_text(right):
            return _boolean([sign, access.bytes_of(left), access.bytes_of(right)])
        code = arithmetic.compare(
            sign, access.as_scalar(left), access.as_scalar(right), self._language
        )
        # By now the interpreter has failed, if `left` points to a container that is not valid.
        span = access.collection(left)
        return _boolean(["after", span.code, code] if isinstance(span, Span) else code)

    def _conditional(self, node: Json) -> Operand:
        test = self._scalar(node["condition"]).content()
        then, otherwise = self._operand(node["then"]), self._operand(node["otherwise"])
        kinds = [promoted(x.type, self._language) for x in (then, otherwise)]
        first, second = (each.strip_typedefs().unqualified() for each in kinds)
        require(first == second or (is_float(first) and first.name == second.name))
        return Operand(kinds[0], number=["?", test, then.content(), otherwise.content()])

    def _cast(self, node: Json) -> Operand:
        require(not node["type"]["reference"])
        kind = self._interpreter.type_named(node["type"])
        return arithmetic.cast(self._scalar(node["operand"]), kind)

    def _sizeof(self, node: Json) -> Operand:
        operand = node["operand"]
        if operand["node"] == "TypeName":
            return constant(self._interpreter.value(node))
        value = self._value(operand)
        require(operand["node"] == "Name" and not value.bare.dynamic)
        return self._size(number(size_of(value.type)))

    def _size(self, code: Code) -> Operand:
        return Operand(self._interpreter.size_type, number=code)

    def _query(self, node: Json) -> Operand:
        name, access = node["name"], self._access
        subject, *others = (self._value(each) for each in node["arguments"])
        if name == "get":
            return access.held_by(subject)
        if name == "at":
            return access.item_of(subject, others[0])
        if name in ("contains", "strcmp"):
            code = [name, access.bytes_of(subject), access.bytes_of(others[0])]
            return _boolean(code) if name == "contains" else computed(gdb.Value(0).type, code)
        if name == "strlen":
            return self._size(["strlen", access.bytes_of(subject)])
        if name in ("front", "back", "c_str"):
            item = access.item_at(subject, number(0), from_end=name == "back")
            return computed(item.type.pointer(), known(item.address)) if name == "c_str" else item
        if name == "size":
            return self._size(access.length_of(subject))
        if name == "empty":
            return _boolean(["!", access.length_of(subject)])
        raise NotCompiledError


_COMPILERS: dict[str, Callable[[_Compiler, Json], Operand]] = {
    "Constant": _Compiler._constant,
    "Name": _Compiler._name,
    "MemberAccess": _Compiler._member_access,
    "Index": _Compiler._index,
    "Unary": _Compiler._unary,
    "Binary": _Compiler._binary,
    "Conditional": _Compiler._conditional,
    "Cast": _Compiler._cast,
    "SizeOf": _Compiler._sizeof,
    "Query": _Compiler._query,
}


def _boolean(code: Code) -> Operand:
    return Operand(names.find_type("bool"), number=code)
