"""Tables of each kind, with a thousand entries and with a million. It is stopped at its end."""

import collections
import enum
import types

Kind = enum.Enum("Kind", "FIRST LAST")


def tables(size):
    numbers = dict.fromkeys(range(size), 1)
    return types.SimpleNamespace(
        by_text={f"key {n}": n for n in numbers},
        by_number=numbers,
        by_pair={(n, "a"): n for n in numbers},
        by_enum={**numbers, Kind.LAST: 2},
        ordered=collections.OrderedDict(numbers),
        defaults=collections.defaultdict(int, numbers),
        counts=collections.Counter(numbers),
        members=set(numbers),
    )


thousand, million = tables(1000), tables(1_000_000)
print(len(thousand.members), len(million.members))
