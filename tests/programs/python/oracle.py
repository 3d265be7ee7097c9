"""Evaluates expressions with invivo's interpreter and with `eval`, and prints where they differ.

Its argument is the folder of that interpreter, and its input a list of [text, tree].
Whatever runs code of this file counts itself in `RAN`.
"""

import array
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import importlib
import json
import pathlib
import sys
import threading
import types
import uuid
import warnings
import weakref

RAN = []


def giving(result):
    def method(*arguments):
        RAN.append(result)
        return result

    return method


class Plain:
    shared = 11
    helper = staticmethod(len)
    computed = property(giving(12))
    cached = functools.cached_property(giving(13))

    def __init__(self):
        self.x, self.name, self.items = 4, "plain", [1, 2]
        self.__dict__["computed"] = "hidden by the property"

    def method(self):
        pass

    @classmethod
    def made(cls):
        pass


class Lazy(Plain):
    __getattr__ = giving(14)


class Opaque:
    x = 1
    __getattribute__ = giving(15)


class Disguised:
    __class__ = int


class Descriptor:
    __get__ = giving(16)


class Described:
    x = Descriptor()


class Colour(enum.Enum):
    RED = 1
    BLUE = "b"


class Renamed(enum.Enum):
    ONE = 1
    name = value = property(giving("other"))
    __str__ = giving("uno")


Level = enum.IntEnum("Level", {"NONE": 0, "HIGH": 3})
Mode = enum.Enum("Mode", {"FAST": "a", "NONE": ""}, type=str)
Access = enum.IntFlag("Access", "READ WRITE")
Style = enum.Flag("Style", "BOLD WIDE")
Pair = collections.namedtuple("Pair", "x name")
Point = dataclasses.make_dataclass("Point", ["x", "name"], frozen=True)
Slotted = dataclasses.make_dataclass("Slotted", ["x", "name"], slots=True)

_RESULTS = {
    **dict.fromkeys(["add", "radd", "sub", "rsub", "mul", "rmul", "mod", "pow", "or", "rand"], 77),
    **dict.fromkeys(["neg", "abs", "invert", "round", "int", "index", "len", "getitem"], 2),
    **dict.fromkeys(["eq", "ne", "lt", "gt", "le", "ge", "contains", "missing"], True),
    "bool": False,
    "float": 0.5,
    "str": "str",
    "repr": "repr",
    "hash": 1,
}
_SAMPLES = (3, 2.5, "ab", b"ab", [1, 2], (1, 2), {"a": 1, 1: 2}, {1, 2})


def subclasses():
    """For each built-in type, a plain subclass, and one for each method that it could override."""
    methods = {f"__{name}__": giving(result) for name, result in _RESULTS.items()}
    methods |= {"__iter__": lambda self: giving(iter([9]))(), "get": giving(8), "keys": giving([])}
    for sample in _SAMPLES:
        yield type("Sub", (type(sample),), {})(sample)
        for name, method in methods.items():
            yield type(f"Own{name}", (type(sample),), {name: method})(sample)


def variables():
    ordered = collections.OrderedDict(a=1, b=2, c=3)
    ordered.move_to_end("a")
    local, plain = threading.local(), Plain()
    local.x = 5
    odd = list(subclasses())
    return {
        "numbers": [
            *(0, 1, 2, -7, 255, 2**63, -(2**64) - 1, 10**30, True, False, 0.1, -0.0, 2.5, 1e308),
            *(float("nan"), float("inf"), 2j, decimal.Decimal("1.50"), fractions.Fraction(1, 3)),
            *(Level.NONE, Level.HIGH, Access.READ, Access.READ | Access.WRITE),
        ],
        "texts": ["", "a", "ab", " a b\n", "12", "é€😀", 'it\'s "x"\\', Mode.FAST, Mode.NONE],
        "blobs": [b"", b"ab", b"\xff\x00'\"\\", bytearray(b"12")],
        "sequences": [
            *([], [3, 1, 2], [1, "a", None], [[1], [2, 3]], (), (1, 2), ("a", 1), [float("nan")]),
            *([("a", 1), ("b", 2)], range(2, 20, 3), collections.deque([1, 2, 3]), Pair(1, 2)),
            *(array.array("i", [1, 2]), [Level.HIGH, 3, Colour.RED], [plain], [Point(1, "a")]),
        ],
        "tables": [
            *({}, {"a": 1, "b": [2]}, {1: "x", (1, 2): "y", Colour.RED: 0, None: 5}, ordered),
            *(collections.defaultdict(list, a=[1]), collections.Counter("abca"), {Level.HIGH: 1}),
            *(
                types.MappingProxyType({"a": 1}),
                collections.ChainMap({"a": 1}),
                {Point(1, 2): 1, 2: 3},
            ),
        ],
        "sets": [
            set(),
            {1, 2, 3},
            frozenset("a"),
            {(1, 2), None},
            ordered.keys(),
            {"a": 1}.items(),
        ],
        "things": [
            *(None, plain, Lazy(), Opaque(), Disguised(), Described(), Colour.RED, Colour.BLUE),
            *(Renamed.ONE, Style.BOLD, Style(0), Point(1, "a"), Slotted(1, "a"), Pair(1, "a")),
            *(local, weakref.proxy(plain), plain.method, types.SimpleNamespace(x=1), KeyError("a")),
            *(datetime.date(2024, 2, 29), datetime.datetime(2024, 2, 29, 1), datetime.timedelta(1)),
            *(pathlib.PurePosixPath("/a/b"), uuid.UUID(int=5), collections, len),
        ],
        "classes": [
            *(int, str, dict, tuple, float, object, type, Plain, Described, Colour, Level, Pair),
            *((int, (str, list)), int | None, collections.abc.Sequence, collections.abc.Hashable),
        ],
        "odd": odd,
        "hex": giving("not the built-in"),
    }


def is_same(ours, theirs):
    if ours is theirs:
        return True
    if type(theirs) in (types.GeneratorType, zip, enumerate):
        return ours.kind == type(theirs).__name__
    if type(ours) is not type(theirs):
        return False
    if type(ours) in (list, tuple):
        return len(ours) == len(theirs) and all(map(is_same, ours, theirs))
    if type(ours) is dict:
        return is_same(list(ours.items()), list(theirs.items()))
    if type(ours) in (set, frozenset):
        return sorted(map(repr, ours)) == sorted(map(repr, theirs))
    return ours == theirs if type(ours) is int else repr(ours) == repr(theirs)


def is_shown_rightly(shown, value):
    """Whether the text of a number, a string or bytes reads back as that value."""
    if shown.get("status") or shown.get("next_offset") or shown["text"].startswith("<an int"):
        return "status" not in shown
    if type(value) is str:
        return shown["text"] == value
    if type(value) is bytes:
        return eval(f'b"{shown["text"]}"') == value
    return type(value) not in (int, float, bool) or shown["text"] == repr(value)


def compare(cases, inside):
    frame = eval("__import__('sys')._getframe()", scope := variables())
    limits = inside.values.Limits(
        depth=2, items=9, text=999, nested_items=9, nested_text=9, nodes=99
    )
    for text, tree in cases:
        RAN.clear()
        try:
            ours = inside.interpreter.evaluate(tree, frame)
            if type(ours) is inside.objects.Lazy:
                ours = ours.kind, list(ours.items)
            shown = inside.values.render("", ours, limits)
        except inside.objects.RefusedError:
            yield f"{text} ran code of the program" if RAN else "refused"
            continue
        if RAN:
            yield f"{text} ran code of the program"
            continue
        try:
            theirs = eval(text, scope)
            if type(theirs) in (types.GeneratorType, zip, enumerate):
                theirs = type(theirs).__name__, list(theirs)
        except Exception as error:
            yield f"{text} gave {ours!r}, and Python raises {error!r}"
            continue
        if not is_same(ours, theirs):
            yield f"{text} gave {ours!r}, and Python {theirs!r}"
        else:
            yield "right" if is_shown_rightly(shown, theirs) else f"{text} was shown as {shown}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    package = sys.modules["inside"] = types.ModuleType("inside")
    package.__path__ = [sys.argv[1]]
    importlib.import_module("inside.interpreter")
    json.dump(collections.Counter(compare(json.load(sys.stdin), package)), sys.stdout)
