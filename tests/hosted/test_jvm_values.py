"""Values of the JDK's classes, and lookups in its maps."""

import pytest

from tests.harness import line_of
from tests.hosted.java_programs import java_command
from tests.runtimes import JDKS, matrix

MAPS = ("hash", "linked", "shared", "tree", "table", "skip", "reversed", "anyCase", "fixed")
SETS = ("hashSet", "treeSet", "fixedSet", "sharedSet")
KEYS = {'"key0"': "0", '"key1999"': "1999", '"AaBBAaBBAaBB"': "-21", '"BBBBBBBBBBAa"': "-62"}
ABSENT = ('"key2000"', '""', '"zz"', '"BBBBBBBBBBBB"')
NEEDS_CALLS = "; `evaluate` with calls=true can run the program's code>"

LOOKUPS = {
    **{f"{name}[{key}]": value for name in MAPS for key, value in KEYS.items()},
    **{f"{name}.get({key})": "null" for name in MAPS for key in ABSENT},
    **{f"{name}.size()": "2063" for name in MAPS + SETS},
    **{f"{name}.contains({key})": "true" for name in SETS for key in KEYS},
    **{f"{name}.contains({key})": "false" for name in SETS for key in ABSENT},
    **{f"mixed.get({n << 32 | n ^ 1}L)": str(n) for n in range(0, 40, 3)},
    "mixed.get(1) + mixed.get((short) 1) + mixed.get((char) 1) + mixed.get(code)": "406",
    "mixed.get(1.5) + mixed.get(true) + mixed.get(null)": "315",
    "mixed.get((byte) 1)": "null",
    "mixed.get(sameCode)": f"<unsupported: only Stock.Code's own `equals` can tell{NEEDS_CALLS}",
    'hash["nope"]': "<unreadable: there is no such key>",
    "byLong[-7] + byLong.get(1L << 40)": "3",
    "byLong.containsKey(-7)": "false",
    'anyCase["KEY7"]': "7",
    'byLength["one"]': "1",
    'byLength.get("two")': "<unsupported: no key is equal to it, but the map goes by its keys' "
    f"order{NEEDS_CALLS}",
    "tree.get(5)": "<unreadable: it cannot be compared with the keys, of type String>",
    "bySize[Size.LARGE] + sortedSizes[Size.LARGE] + sortedSizes[Size.SMALL]": "5",
    "bySize.containsKey(Size.ODD) || sortedSizes.containsKey(Size.ODD)": "false",
}
VALUES = {
    "level": "1",
    "some": 'Optional("yes")',
    "nothing": "Optional.empty",
    "nothing.get()": "<unreadable: the Optional is empty>",
    "number": "OptionalInt(3)",
    "flag.get()": "true",
    "latest": "AtomicReference(List(2) [1, 2])",
    "loop": "AtomicReference(<the AtomicReference above>)",
    "adder": "12",
    "huge": str(-(2**80)),
    "price.equals(samePrice)": "true",
    "instant": "2023-11-14T22:13:20.005Z",
    "day": "2024-02-29",
    "moment": "2024-02-29T09:05",
    "zoned": "2024-02-29T09:05+02:00",
    "pause": "PT1M30.5S",
    "id": "00000000-0000-0001-0000-000000000002",
    "sizes": "EnumSet(2) [Stock.Size.LARGE, Stock.Size.ODD]",
    "withNull": "EnumMap(1) {Stock.Size.ODD: null}",
    "part": "ArrayList.SubList(2) [2, 3]",
    "refusal": 'Stock.Refusal {message = "no funds", code = 402, '
    'cause = IllegalStateException {message = "closed"}}',
    "padded.size()": f"<unsupported: `size` is the program's code{NEEDS_CALLS}",
    '"" + Size.LARGE': f"<unsupported: only its `toString` can make it text{NEEDS_CALLS}",
}


@pytest.mark.parametrize("version", matrix(JDKS))
def test_lookups_and_values(invivo, tmp_path, version):
    probes = [{"where": line_of("java/Stock.java", "LOOK")}]
    command = java_command("Stock", tmp_path, version)
    invivo.launch(command=command, name="stock", probes=probes, timeout_s=60)
    wanted = list((LOOKUPS | VALUES).items())
    for at in range(0, len(wanted), 30):
        batch = dict(wanted[at : at + 30])
        assert dict(zip(batch, invivo.values("stock", *batch), strict=True)) == batch
