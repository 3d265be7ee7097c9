"""Evaluates invivo's expression trees. gdb's own parser never sees an expression."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Callable

import gdb

from . import access, arithmetic, frames, names, numbers, records, rust_syntax, scope
from .forms import size_of
from .problems import BadValueError, Json, UnknownNameError
from .records import RECORDS, REFERENCES, bare, pointer_to
from .shapes import Wrapper, shape_of


class Interpreter:
    """Evaluates in frame `index`. `modules` resolves a `scope!`, and `aliases` a short name."""

    def __init__(self, index: int | None, modules: dict[str, str], aliases: dict[str, str]) -> None:
        self._frame = frame = None if index is None else frames.frame_at(index)
        self._block = scope.block_of(frame) if frame else None
        self.locals = scope.visible(frame) if frame else {}
        self._modules = modules
        self._aliases = aliases
        # Where the operands were, so that the server can tell whether any of them was freed.
        self.read_from: list[int] = []
        self._wants_only_types = False

    @cached_property
    def language(self) -> str:
        """Whose arithmetic applies: `c`, `c++` or `rust`."""
        return names.language_at(self._frame)

    def value(self, node: Json) -> gdb.Value:
        return self._noted(_unreferenced(_EVALUATORS[node["node"]](self, node)))

    def _noted(self, value: gdb.Value) -> gdb.Value:
        self.read_from += records.addresses_of(value)
        return value

    def _unread(self, node: Json) -> gdb.Value:
        """The operand of `&`."""
        count = len(self.read_from)
        value = self.value(node)
        del self.read_from[count:]
        return value

    def _type_of(self, node: Json, evaluate: Callable[[Json], gdb.Value]) -> gdb.Type:
        """The type of what the language does not evaluate. Its operands are all 1, to be safe."""
        before, count = self._wants_only_types, len(self.read_from)
        self._wants_only_types = True
        try:
            return evaluate(node).type
        finally:
            self._wants_only_types = before
            del self.read_from[count:]

    def _stand_in(self, value: gdb.Value) -> gdb.Value:
        is_number = numbers.is_integral(value.type) or numbers.is_real(value.type)
        if is_number and self._wants_only_types:
            return numbers.cast(gdb.Value(1), value.type, self.language)
        return value

    def _member(self, node: Json) -> tuple[gdb.Value, gdb.Value]:
        owner, value = access.find_member(self.value(node["operand"]), node["name"])
        return self._noted(owner), value

    def scalar(self, node: Json) -> gdb.Value:
        return self._stand_in(access.as_scalar(self.value(node)))

    def _is_true(self, node: Json) -> bool:
        return numbers.is_true(self.scalar(node))

    def _operand(self, node: Json) -> gdb.Value:
        """Its value, in the type that a bit-field or an enumerator has in arithmetic."""
        owner: gdb.Value | None
        if node["node"] == "MemberAccess":
            owner, value = self._member(node)
            value = _unreferenced(value)
        else:
            value = self.value(node)
            is_member = node["node"] == "Name" and self.look_up(node) is None
            owner = self.owner_of_member(node) if is_member else None
        bit_size = 0
        if owner is not None and numbers.is_integral(value.type):
            found = records.find_field(owner, node["name"])
            bit_size = found[1].bitsize if found else 0
        kind = arithmetic.acts_as(node, value.type, bit_size)
        return self._stand_in(value) if kind is None else self._stand_in(value).cast(kind)

    def owner_of_member(self, node: Json) -> gdb.Value | None:
        """The record that this expression names a member of, if it does."""
        if node["node"] == "MemberAccess":
            return access.find_member(self.value(node["operand"]), node["name"])[0]
        if node["node"] == "Name" and node["name"] not in self.locals and "this" in self.locals:
            with suppress(UnknownNameError):
                return access.find_member(self.locals["this"].value(), node["name"])[0]
        return None

    def _constant(self, node: Json) -> gdb.Value:
        if node["type"] == "string":
            data = node["value"].encode() + b"\0"
            return gdb.Value(data, names.find_type("char").array(max(len(data) - 1, 0)))
        if node["type"] == "null":
            return gdb.Value(0).cast(names.find_type("void").pointer())
        return gdb.Value(node["value"]).cast(names.find_type(node["type"]))

    def _name(self, node: Json) -> gdb.Value:
        found = self.look_up(node)
        if found is None:
            return access.member_of(self.locals["this"].value(), node["name"])
        if isinstance(found, scope.Variable):
            return found.value()
        return names.value_of(found, self._frame)

    def look_up(self, node: Json) -> scope.Variable | gdb.Symbol | None:
        """What a name stands for. None is a member of `this`."""
        name: str = node["name"]
        within = node["scope"]
        if not within and name in self.locals:
            return self.locals[name]
        if not within and self._block is not None and not name.startswith("::"):
            symbol, of_this = gdb.lookup_symbol(name, self._block)
            if "this" in self.locals and (of_this or self._is_of_a_coroutines_this(name)):
                return None
            if symbol is not None and scope.is_of_an_outer_function(symbol, self._block):
                raise BadValueError(f"`{name}` is a variable of the function around this one")
            if symbol is not None and self._is_of_this_unit(symbol):
                return symbol
        name = self._aliases.get(name, name).removeprefix("::")
        module = self._modules.get(within, "")
        symbol = names.find_global(name, module, "" if module else within)
        if symbol is not None:
            return symbol
        if not within and names.linker_address(name) is not None:
            note = f"`{name}` has no debug information; give it a type, as in *(int*)&{name}"
            raise BadValueError(note, "unsupported")
        raise UnknownNameError(name, f"no symbol `{name}`" + (f" in {within}" if within else ""))

    def _is_of_a_coroutines_this(self, name: str) -> bool:
        """gcc makes `this` an ordinary local of a coroutine, where gdb does not look."""
        this = self.locals["this"]
        if this.here.coroutine is None or this.symbol.type is None:
            return False
        return records.declares(this.symbol.type.strip_typedefs().target(), name)

    def _is_of_this_unit(self, symbol: gdb.Symbol) -> bool:
        here = self._frame.find_sal().symtab if self._frame else None
        if symbol.addr_class == gdb.SYMBOL_LOC_TYPEDEF or here is None:
            return False
        return symbol.symtab.static_block().start == here.static_block().start

    def _member_access(self, node: Json) -> gdb.Value:
        return self._member(node)[1]

    def _index(self, node: Json) -> gdb.Value:
        return access.subscript(self.value(node["operand"]), self.value(node["key"]))

    def _range(self, node: Json) -> gdb.Value:
        whole = self.value(node["operand"])
        start, end = (int(access.as_scalar(self.value(node[x]))) for x in ("start", "end"))
        if end <= start:
            raise BadValueError("the range is empty", "unsupported")
        first, last = (access.subscript(whole, gdb.Value(index)) for index in (start, end - 1))
        size = first.type.sizeof * (end - 1 - start)
        if int(pointer_to(last)) - int(pointer_to(first)) != size:
            raise BadValueError("these items are not contiguous; use `offset`", "unsupported")
        return pointer_to(first).cast(first.type.array(end - start - 1).pointer()).dereference()

    def _unary(self, node: Json) -> gdb.Value:
        sign, operand = node["operator"], node["operand"]
        if sign == "&":
            return self._address(operand)
        if sign == "*":
            if (inner := access.inside(self.value(operand))) is None:
                raise BadValueError("only a pointer can be dereferenced", "unsupported")
            return inner
        value = access.as_scalar(self._operand(operand))
        if sign == "!" and not (self.language == "rust" and rust_syntax.inverts_bits(value.type)):
            return _boolean(not numbers.is_true(value))
        return arithmetic.apply_sign(sign.replace("!", "~"), value, self.language)

    def _address(self, node: Json) -> gdb.Value:
        try:
            value = self._unread(node)
        except BadValueError as problem:
            untyped = node["node"] == "Name" and problem.status == "unsupported"
            if not untyped or (address := names.linker_address(node["name"])) is None:
                raise
            return gdb.Value(address).cast(names.find_type("void").pointer())
        return pointer_to(value)

    def _binary(self, node: Json) -> gdb.Value:
        node = rust_syntax.regrouped(node) if self.language == "rust" else node
        sign = node["operator"]
        if sign in ("&&", "||"):
            left_is_true = self._is_true(node["left"])
            decided = left_is_true == (sign == "||")
            return _boolean(left_is_true if decided else self._is_true(node["right"]))
        if self.language == "rust":
            left, right = rust_syntax.operands(node, self._operand, lambda each: each.type)
        else:
            left, right = self._operand(node["left"]), self._operand(node["right"])
        if sign not in arithmetic.COMPARISONS:
            left, right = access.as_scalar(left), access.as_scalar(right)
            return arithmetic.calculate(sign, left, right, self.language)
        if bare(left).code == bare(right).code == gdb.TYPE_CODE_PTR:
            addresses = (int(access.as_scalar(each)) for each in (left, right))
            return _boolean(arithmetic.COMPARISONS[sign](*addresses))
        return _boolean(access.compare_values(sign, left, right, self.language))

    def _conditional(self, node: Json) -> gdb.Value:
        branches = node["then"], node["otherwise"]
        taken, other = branches if self._is_true(node["condition"]) else branches[::-1]
        chosen = self._operand(taken)
        if bare(chosen).code not in (*numbers.INTEGERS, gdb.TYPE_CODE_FLT):
            return chosen
        try:
            kind = self._type_of(other, self._operand)
        except (BadValueError, gdb.error):
            # The condition is often there to avoid just this error.
            return chosen
        return arithmetic.balanced(chosen, kind, self.language)

    def type_named(self, node: Json) -> gdb.Type:
        name: str = node["name"]
        if names.RUST_NUMBER.fullmatch(name) and not node["pointers"] and self.language == "rust":
            return names.rust_number(name)
        return names.resolve_type(self._aliases.get(name, name), node["pointers"], self._block)

    @cached_property
    def size_type(self) -> gdb.Type:
        is_rust = self.language == "rust"
        return names.rust_number("usize") if is_rust else names.find_type("unsigned long")

    def _size(self, number: int) -> gdb.Value:
        return gdb.Value(number).cast(self.size_type)

    def _cast(self, node: Json) -> gdb.Value:
        kind = self.type_named(node["type"])
        if node["type"]["reference"]:
            return self._address(node["operand"]).cast(kind.pointer()).dereference()
        value = self.value(node["operand"])
        if kind.strip_typedefs().code in RECORDS:
            return value.cast(kind)
        return numbers.cast(self._stand_in(access.as_scalar(value)), kind, self.language)

    def _sizeof(self, node: Json) -> gdb.Value:
        operand = node["operand"]
        if operand["node"] == "TypeName":
            return self._size(self.type_named(operand).sizeof)
        try:
            kind = self._type_of(operand, self.value)
            # In C, a comparison and a character literal are of type `int`.
            is_int = operand["node"] == "Constant" and operand["type"] == "char"
            is_int |= operand["node"] in ("Unary", "Binary") and _is_computed_truth(operand)
            return self._size(4 if is_int and self.language == "c" else size_of(kind))
        except UnknownNameError:
            if operand["node"] != "Name":
                raise
            return self._size(self.type_named({"name": operand["name"], "pointers": 0}).sizeof)

    def _query(self, node: Json) -> gdb.Value:
        name = node["name"]
        subject, *others = (self.value(each) for each in node["arguments"])
        if bare(subject).code == gdb.TYPE_CODE_PTR and not subject.is_optimized_out:
            self.read_from.append(int(subject))
        if name == "get":
            shape = shape_of(subject)
            if isinstance(shape, Wrapper) and shape.inner is not None:
                return shape.inner
            raise BadValueError("get() needs a smart pointer or a cell", "unsupported")
        if name == "at":
            return access.item_of(subject, others[0])
        if name == "contains":
            return _boolean(access.contains(subject, others[0]))
        if name == "strcmp":
            left, right = access.bytes_of(subject), access.bytes_of(others[0])
            return gdb.Value((left > right) - (left < right))
        if name == "strlen":
            return self._size(len(access.bytes_of(subject).partition(b"\0")[0]))
        if name in ("front", "back", "c_str"):
            index = access.length_of(subject) - 1 if name == "back" else 0
            item = access.item_of(subject, gdb.Value(index))
            return pointer_to(item) if name == "c_str" else item
        length = access.length_of(subject)
        return self._size(length) if name == "size" else _boolean(length == 0)


_EVALUATORS: dict[str, Callable[[Interpreter, Json], gdb.Value]] = {
    "Constant": Interpreter._constant,
    "Name": Interpreter._name,
    "MemberAccess": Interpreter._member_access,
    "Index": Interpreter._index,
    "Range": Interpreter._range,
    "Unary": Interpreter._unary,
    "Binary": Interpreter._binary,
    "Conditional": Interpreter._conditional,
    "Cast": Interpreter._cast,
    "SizeOf": Interpreter._sizeof,
    "Query": Interpreter._query,
}


def _is_computed_truth(node: Json) -> bool:
    return node["operator"] in ("!", "&&", "||", *arithmetic.COMPARISONS)


def _unreferenced(value: gdb.Value) -> gdb.Value:
    return value.referenced_value() if bare(value).code in REFERENCES else value


def _boolean(truth: bool) -> gdb.Value:
    return gdb.Value(int(truth)).cast(names.find_type("bool"))
