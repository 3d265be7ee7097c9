"""A mypy plugin that refuses `text * flag` and `number * flag`, where an `if` is meant.

It is a plugin, and not a walk of the syntax tree, because only a type says that a name is a bool.
"""

from mypy.errorcodes import ErrorCode
from mypy.plugin import Plugin
from mypy.types import Instance, LiteralType, UnionType, get_proper_type

CODE = ErrorCode("boolean-product", "Multiplication by a boolean", "General")
PRODUCTS = (".__mul__", ".__rmul__", ".__imul__")


def is_boolean(kind):
    kind = get_proper_type(kind)
    if isinstance(kind, UnionType):
        return all(map(is_boolean, kind.items))
    if isinstance(kind, LiteralType):
        kind = kind.fallback
    return isinstance(kind, Instance) and kind.type.fullname == "builtins.bool"


def check_product(call):
    if any(map(is_boolean, [call.type, *call.arg_types[0]])):
        call.api.fail("Multiplication by a boolean: write `if`", call.context, code=CODE)
    return call.default_return_type


class NoBooleanProducts(Plugin):
    def get_method_hook(self, fullname):
        return check_product if fullname.endswith(PRODUCTS) else None


def plugin(version):
    return NoBooleanProducts
