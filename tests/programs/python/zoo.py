"""Values of many kinds. Whatever would run code of this file counts itself in `RAN`."""

import collections
import dataclasses
import datetime
import decimal
import enum
import pathlib
import sys

RAN = []


def counted(name):
    return lambda *arguments: RAN.append(name)


class Nosy(type):
    __getattr__ = counted("metaclass")


class Trap(metaclass=Nosy):
    total = property(counted("property"))
    __class__ = property(counted("class"))
    __repr__ = __str__ = __len__ = __iter__ = counted("conversion")
    __getattr__ = __getitem__ = __eq__ = __bool__ = __add__ = counted("operator")
    __hash__ = None

    def __init__(self):
        self._total = 5
        self.__hidden = 6


class TrapList(list):
    __iter__ = __len__ = __getitem__ = __repr__ = counted("list")


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Level(enum.IntEnum):
    HIGH = 9


@dataclasses.dataclass(slots=True)
class Point:
    x: int
    y: int


Pair = collections.namedtuple("Pair", "left right")


def count(start=3):
    yield 1


def main():
    trap, traps, colour, level = Trap(), TrapList([1, Trap()]), Colour.RED, Level.HIGH
    point, pair, ring = Point(1, 2), Pair("l", [2]), [0]
    ring.append(ring)
    stock = collections.defaultdict(list, tea=[1, 2], api_key=["sk-123456789"])
    queue, by_colour = collections.deque("abc"), {Colour.BLUE: 4}
    day, cost, path = datetime.date(2024, 2, 29), decimal.Decimal("1.50"), pathlib.Path("/a/b")
    decimal.getcontext().prec = 4
    blob, odd, huge, numbers = b"\x00\"'a", "\udc80é\n", 7**9000, count()
    errors = [FileNotFoundError(2, "gone", "/x")]
    if len(sys.argv) > 1:
        import numpy
        import pandas

        grid = numpy.arange(3_000_000, dtype="float64").reshape(1000, 3000)
        table = pandas.DataFrame({"id": range(100_000), "name": "x"})
    names = sorted(locals())  # STOP
    print("ran", RAN, len(names), len(stock))


main()
