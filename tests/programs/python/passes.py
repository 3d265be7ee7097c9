"""Each comment gives the number of passes over its line."""

# ruff: noqa: E701, E731, SIM - it has each way to write a line
# fmt: off
import asyncio
import contextlib
import functools


def add(*numbers):
    return sum(each for each in numbers)  # 4


def branches(a, b):
    if (
        a > 0  # 2
        and b > 0  # 1
    ):
        a += 1  # 1
    if a > 5 or max(  # 2
        a, b
    ):
        pass  # 1
    return add(  # 2
        (a if b else
         b) + a,  # 2
        b,
    )


def loops(items):
    total = 0
    for each in items:  # 5
        if each == 2:  # 3
            continue  # 1
        total += each  # 2
    for each in items: total += each  # 4
    while total > 7: total -= 1  # 4
    while total > 4:  # 5
        total -= 1  # 3
    squares = [each * each for each in items]  # 2
    odd = [
        each + 1  # 2
        for each in items
        if each % 2  # 3
    ]
    return sorted(squares + odd, key=lambda each: -each)  # 2


def blocks(fails):
    with contextlib.suppress(KeyError), contextlib.nullcontext():  # 2
        for _ in range(2):
            try:
                if fails:
                    raise KeyError(  # 1
                        fails
                    )
            except ValueError:  # 1
                pass
            finally:
                fails = bool(fails)  # 3
        return fails  # 1


def counting(n):
    for each in range(n):
        got = (yield each) or add(each)  # 2
    yield from [got, got]  # 1


async def waiting():
    async with asyncio.Lock():  # 1
        return await asyncio.sleep(  # 1
            0.001
        ) or await asyncio.sleep(0)


def twice(function):
    @functools.wraps(function)  # 1
    def both(*arguments):
        return function(*arguments), function(*arguments)  # 1

    return both


class Shelf:
    size = 2  # 1

    @twice
    def label(self):
        def inner():
            return "shelf"  # 2

        return inner()


def short(n): return n + 1  # 3


halve = lambda n: n // 2  # 3
branches(1, 1), branches(0, 0)  # 1
loops([1, 2, 3]), loops([])
blocks(False), blocks(True)
list(counting(2))
asyncio.run(waiting())
Shelf().label()
short(halve(halve(short(1))))
for number in range(3):
    print(  # 3
        number
    )
