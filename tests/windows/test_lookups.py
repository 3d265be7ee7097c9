"""Keys in big maps, in a Wine process that is read from Linux."""

import pytest

from invivo.targets.native.symbols.pdb.typed import listing
from tests.windows.test_values import check
from tests.windows.wine import WineChild

MISSING = "<unreadable: there is no such entry>"
BY_STRUCTURE = {
    **{
        f"all->{x}[{key}]": n
        for x in ("tree", "table")
        for key, n in [(-10, "0"), (39988, "19999")]
    },
    "all->tree[39987]": MISSING,
    "all->table[39987]": MISSING,
    "all->table.contains(20000) && !all->tree.contains(-11)": "true",
    "all->falling[3] + all->falling.at(19999)": "20004",
    "all->falling.contains(20000)": "false",
}
WITH_THE_LIBRARY = {
    'all->words["wörd 9999"]': "9999",
    'all->words["word 1"]': MISSING,
    'all->names["a longer name 1"] + all->names["a longer name 19999"]': "20000",
    'all->names.contains("")': "false",
    'all->wide_names["名17"]': "17",
    "all->repeats[150]": "15000",
    "all->set.contains(-5) && !all->set.contains(5)": "true",
    "all->seen.contains(-70000000000) && !all->seen.contains(7)": "true",
    "all->number + 1": "5",
    "all->word": '"tea"',
}
BY_WALKING = {
    "all->odd_order[19] + all->odd_order[40] + all->odd_hash[49]": "-108",
    "all->odd_hash[50]": MISSING,
    "all->odd_order.contains(50)": (
        "<unsupported: no key equals it, but ByLastDigit may take another for the same>"
    ),
    "all->odd_hash[4.5]": MISSING,
}
BUILDS = [
    ("msvc", 64),
    ("mingw", 64),
    pytest.param("msvc", 32, marks=pytest.mark.exhaustive),
    pytest.param("mingw", 32, marks=pytest.mark.exhaustive),
]


@pytest.mark.parametrize(("abi", "bits"), BUILDS)
def test_a_key_is_found_without_a_walk(invivo, wine, build_for_windows, monkeypatch, abi, bits):
    listed, make_entry = [], listing._entry
    monkeypatch.setattr(listing, "_entry", lambda *x: listed.append(0) or make_entry(*x))
    flags, more = (["-DMIMIC"], {}) if abi == "msvc" else ([], WITH_THE_LIBRARY)
    with WineChild(wine, build_for_windows("lookups.cpp", *flags, abi=abi, bits=bits)) as child:
        check(invivo, child, BY_STRUCTURE | more)
        assert 0 < len(listed) < 2000
        check(invivo, child, BY_WALKING)
