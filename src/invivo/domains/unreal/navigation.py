"""Takes over an expression from the step at which the target's evaluator gave up.

A step into one of Unreal's types is taken here. Any other goes back to the target, with its
operands replaced by what they stand for, so there is no second arithmetic.
"""

from collections.abc import Mapping

from invivo.core.expressions import nodes as syntax
from invivo.core.values import Kind, Limits, Status, Value
from invivo.domains.unreal import access, nodes
from invivo.domains.unreal.decoder import Decoder
from invivo.domains.unreal.errors import BadValueError, UnknownNameError
from invivo.domains.unreal.nodes import Items, Lazy, Null, Pointer, Text, Typed, ValueNode
from invivo.domains.unreal.steps import operands_in

_MAX_KEY = 1 << 16


class Navigator:
    """Resolves an expression to a value node. `known` has the target's values, by step `id`."""

    def __init__(self, decoder: Decoder, known: Mapping[int, Value]) -> None:
        self._decoder = decoder
        self._known = known

    async def needs_decoding(self, tree: syntax.Node) -> bool:
        """Whether `tree` operates on one of the engine's types, so the target's value is ignored.

        That value would come from a natvis rule, which checks nothing and takes a key for an index.
        """
        return any([await self._decoder.knows(self._known[id(x)].type) for x in operands_in(tree)])

    async def resolve(self, node: syntax.Node) -> ValueNode:
        value = self._known[id(node)]
        if value.status is Status.OK and not await self.needs_decoding(node):
            return nodes.typed(node, value)
        match node:
            case syntax.MemberAccess():
                return await self._member(await self.resolve(node.operand), node.name)
            case syntax.Index():
                return await self._index(await self.resolve(node.operand), node.key)
            case syntax.Range():
                return await self._range(node)
            case syntax.Query():
                return await self._query(node)
            case syntax.Unary():
                return await self._unary(node.operator, await self.resolve(node.operand))
            case syntax.Binary():
                return await self._binary(node)
            case syntax.Conditional():
                holds = await self._truth(node.condition)
                return await self.resolve(node.then if holds else node.otherwise)
            case syntax.Cast():
                operand = await self.resolve(node.operand)
                inner = await (self._place if node.type.reference else self._operand)(operand)
                return await self._ask(syntax.Cast(node.type, inner))
            case syntax.SizeOf(operand=inner) if not isinstance(inner, syntax.TypeName):
                return await self._ask(syntax.SizeOf(await self._place(await self.resolve(inner))))
        raise UnknownNameError(value.note, value.status)

    async def _member(self, owner: ValueNode, name: str) -> ValueNode:
        found = await access.member_of(self._decoder, owner, name)
        return found or await self._ask(syntax.MemberAccess(await self._place(owner), name))

    async def _index(self, owner: ValueNode, key: syntax.Node) -> ValueNode:
        items = await self._decoder.shape_of(owner)
        if isinstance(items, Text):
            raise BadValueError("page a string with `offset` and `limit`", Status.UNSUPPORTED)
        if not isinstance(items, Items):
            index = await self._operand(await self.resolve(key))
            return await self._ask(syntax.Index(await self._place(owner), index))
        if not items.is_map:
            return access.item_of(items, await self._integer(await self.resolve(key)))
        if entry := await access.find(self._decoder, items, await self._key(key)):
            return entry.value
        raise BadValueError("there is no such entry")

    async def _range(self, node: syntax.Range) -> ValueNode:
        owner = await self.resolve(node.operand)
        start, end = [await self._integer(await self.resolve(x)) for x in (node.start, node.end)]
        if isinstance(items := await self._decoder.shape_of(owner), Items):
            return access.part_of(items, start, end)
        bounds = nodes.integer(start), nodes.integer(end)
        return await self._ask(syntax.Range(await self._place(owner), *bounds))

    async def _query(self, node: syntax.Query) -> ValueNode:
        first, *others = node.arguments
        subject = await self.resolve(first)
        if node.name == "at":
            return await self._index(subject, others[0])
        if node.name == "get" and isinstance(await self._decoder.shape_of(subject), Pointer | Null):
            return subject
        match node.name, await access.collection(self._decoder, subject):
            case "size", Items(total=total):
                return nodes.Number(str(total), total)
            case "size" | "strlen", Text(text):
                return nodes.Number(str(len(text)), len(text))
            case "empty", Items() | Text() as found:
                return nodes.boolean(not (found.total if isinstance(found, Items) else found.text))
            case "c_str", Text() as whole:
                return whole
            case "front" | "back", Items() as items:
                return access.item_of(items, items.total - 1 if node.name == "back" else 0)
            case "contains", Items() as items:
                entry = await access.find(self._decoder, items, await self._key(others[0]))
                return nodes.boolean(entry is not None)
            case "contains", Text(text):
                return nodes.boolean(str(await self._key(others[0])).lower() in text.lower())
        rest = [await self._operand(await self.resolve(each)) for each in others]
        return await self._ask(syntax.Query(node.name, (await self._operand(subject), *rest)))

    async def _unary(self, operator: str, operand: ValueNode) -> ValueNode:
        if operator == "&":
            if isinstance(operand, Lazy) and operand.address is not None:
                native = await operand.decode()
                to = native.type if isinstance(native, Typed) else "void"
                return await self._ask(nodes.pointer(operand.address, to))
            return await self._ask(syntax.Unary("&", await self._place(operand)))
        shape = await self._decoder.shape_of(operand)
        if operator == "*" and isinstance(shape, nodes.Record) and shape.through:
            shape = await self._decoder.shape_of(shape.through)
        if operator == "*" and isinstance(shape, Pointer):
            return shape.target
        if operator == "*" and isinstance(shape, Null):
            raise BadValueError("the pointer is null or stale")
        return await self._ask(syntax.Unary(operator, await self._operand(shape)))

    async def _binary(self, node: syntax.Binary) -> ValueNode:
        if node.operator in ("&&", "||"):
            holds = await self._truth(node.left)
            is_decided = holds == (node.operator == "||")
            return nodes.boolean(holds if is_decided else await self._truth(node.right))
        sides = [await self._shape(node.left), await self._shape(node.right)]
        if node.operator in ("==", "!=") and any(isinstance(each, Text) for each in sides):
            left, right = [await self._text(each) for each in sides]
            if left is None or right is None:
                raise BadValueError("a string compares only with a string", Status.UNSUPPORTED)
            return nodes.boolean(access.same_text(left, right) == (node.operator == "=="))
        operands = [await self._operand(each) for each in sides]
        return await self._ask(node._replace(left=operands[0], right=operands[1]))

    async def _shape(self, tree: syntax.Node) -> ValueNode:
        return await self._decoder.shape_of(await self.resolve(tree))

    async def _operand(self, node: ValueNode) -> syntax.Node:
        """An expression for the value of `node`, which the target can calculate with."""
        match shape := await self._decoder.shape_of(node):
            case Typed():
                return shape.tree
            case Text():
                return syntax.Constant(shape.text, "string")
            case nodes.Number():
                return nodes.integer(int(shape.number))
            case Pointer():
                return nodes.pointer(shape.address)
            case Null():
                return nodes.pointer(0)
        raise BadValueError("it is not a number, a string or a pointer", Status.UNSUPPORTED)

    async def _place(self, node: ValueNode) -> syntax.Node:
        """An expression for the object itself, with its C++ type."""
        while isinstance(node, Lazy):
            node = await node.decode()
        if not isinstance(node, Typed):
            what = "it has no C++ type, so no such member or item"
            if isinstance(node, Items):
                what += "; use .size()"
            raise BadValueError(what, Status.UNSUPPORTED)
        return node.tree

    async def _truth(self, node: syntax.Node) -> bool:
        negated = syntax.Unary("!", await self._operand(await self.resolve(node)))
        return not await self._integer(Typed("", negated, None))

    async def _integer(self, node: ValueNode) -> int:
        shape = await self._decoder.shape_of(node)
        if (number := access.number_in(shape)) is not None:
            return number
        if await self._text(shape) is not None:
            raise BadValueError("a number is needed here, not a string", Status.UNSUPPORTED)
        cast = syntax.Cast(syntax.TypeName("long long"), await self._operand(shape))
        return int((await self._value(cast)).text, 0)

    async def _text(self, node: ValueNode) -> str | None:
        match node:
            case Text(text) | Typed(tree=syntax.Constant(str(text), "string")):
                return text
            case Typed(tree=tree) if not isinstance(tree, syntax.Constant):
                value = await self._value(tree)
                return value.text if value.kind is Kind.TEXT else None
        return None

    async def _key(self, node: syntax.Node) -> str | int:
        shape = await self._shape(node)
        text = await self._text(shape)
        return await self._integer(shape) if text is None else text

    async def _ask(self, tree: syntax.Node) -> ValueNode:
        return nodes.typed(tree, await self._value(tree))

    async def _value(self, tree: syntax.Node) -> Value:
        limits = Limits(depth=0, text=_MAX_KEY, with_addresses=True)
        (value,) = await self._decoder.program.ask([tree], limits)
        if value.status is not Status.OK:
            raise BadValueError(value.note, value.status)
        return value
