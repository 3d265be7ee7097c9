"""The types of libc++, trait objects, and lookups in large maps."""

import re

import pytest

from invivo.answers.formatting import inline
from tests.harness import compile_program, line_of
from tests.native.test_conditions import stop_in  # noqa: F401

MISSING = "<unreadable: there is no such entry>"
UNSURE = "<unsupported: no key is equal to it, but the container's own comparison might accept one>"
VALUES = {
    "blank": '""',
    "greeting": '"tea"',
    "full": '"exactly twenty-two now"',
    "lengthy": '"a text that is too long to be inline"',
    "to_string": 'ADDRESS → "tea"',
    "to_string[0]": '"tea"',
    "to_string->at(1)": "101 'e'",
    "wide": '"世界"',
    "long_wide": '"a longer wide text"',
    "sixteen": '"zwölf"',
    "view": '"text"',
    "given": "vector(3) [3, 1, 4]",
    "nothing": "vector(0) []",
    "words": 'vector(2) ["one", "two"]',
    "bits[69] && bits[1] && !bits[2] && bits.size() == 70": "true",
    "triple": "[7, 8, 9]",
    "part_of": "span(2) [1, 4]",
    "fixed": "span(3) [7, 8, 9]",
    "ends.front() == -1499 && ends[2000] == 500 && ends.back() == 1499": "true",
    "parts": 'list(2) [{id = 1, name = "bolt"}, {id = 2, name = "nut"}]',
    "forward": "forward_list(1) [97 'a']",
    "pile[0]": "1",
    "ages": 'map(2) {"ann": 31, "bob": 27}',
    "weights": "map(1) {97 'a': 0.5}",
    "repeated": "multimap(3) {0: 5, 1: 10, 1: 11}",
    "seen": "set(2) [2, 4]",
    "twice": "multiset(2) [6, 6]",
    "codes": 'unordered_map(1) {404: "missing"}',
    "tags": 'unordered_set(1) ["new"]',
    "sums": "unordered_multimap(1) {1: 2}",
    "maybe": '{id = 3, name = "cog"}',
    "absent": "empty optional",
    "either": '"second"',
    "several": 'tuple(3) [1, "two", true]',
    "couple": '{first = 1, second = "one"}',
    "owned": 'ADDRESS → {id = 4, name = "axle"}',
    "vacant": "nullptr",
    "shared->name": '"belt"',
    "watching->id": "5",
    "expired": "empty weak_ptr",
    "counter + 1": "14",
    "*second": "1",
}
LOOKUPS = {
    **{
        f"{each}[{key}]": found
        for each in ("ordered", "hashed")
        for key, found in [(-50, "0"), (99950, "50000"), (119948, "59999"), (7, MISSING)]
    },
}
CPP_LOOKUPS = {
    **LOOKUPS,
    'descending["key5"]': "5",
    'descending["key"]': MISSING,
    'hashed_names["key55555"]': "55555",
    'hashed_names.contains("key")': "false",
    **{f'hashed_names["{"x" * n}"]': str(n) for n in (0, 3, 4, 8, 9, 17, 33, 64, 65, 128, 139)},
    "ordered_pointers.contains(&cells[59999])": "true",
    "ordered_pointers.contains(&cells[60000])": "false",
    "hashed_pointers[&cells[123]]": "123",
    "hashed_pointers[&cells[60000]]": MISSING,
    'wide_keys["世"]': "1",
    'wide == "世界" && long_wide.contains("wide")': "true",
    "by_address[first_name] == 1 && by_address[(long)first_name] == 1": "true",
    'by_address["bob"]': "2",
    "repeated[1]": "10",
    "hours[Day::Monday]": "8",
    "hashed_hours[Day::Monday]": "8",
    "hashed_hours[Day::Sunday]": MISSING,
    'any_case["Bob"]': "2",
    'any_case["bob"]': UNSURE,
    **{f"{each}[{n}]": str(n + 1) for each in ("by_digit", "scrambled") for n in (9, 10, 155)},
    "scrambled[200]": MISSING,
}


def check(invivo, expected):
    found, texts = {}, list(expected)
    for start in range(0, len(texts), 40):
        answer = invivo.evaluate(target="app", expressions=texts[start : start + 40])
        found |= {
            x.name: re.sub(r"0x\w{9,}", "ADDRESS", inline(x, 200)) for x in answer.result.values
        }
    assert found == expected


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("clang++", ["-stdlib=libc++"]),
        ("g++", []),
        pytest.param(
            "clang++", ["-stdlib=libc++", "-fstandalone-debug"], marks=pytest.mark.exhaustive
        ),
        pytest.param("clang++", [], marks=pytest.mark.exhaustive),
    ],
    ids=str,
)
def test_cpp(invivo, build, stop_in, compiler, flags):  # noqa: F811
    program = build("containers.cpp", "-std=c++20", *flags, compiler=compiler)
    stop = stop_in(program, line_of("containers.cpp", "SERVE"))
    check(invivo, VALUES | CPP_LOOKUPS)
    stop.check(
        true=[
            'brief == "tea" && full.size() == 22 && lengthy.contains("long") && blank.empty()',
            "numbers[2] == 4 && nothing.empty() && owned->id == 4 && !vacant",
        ],
        failing=["numbers[3] == 0"],
        optional=['to_string[0] == "tea"', "maybe->id == 3", "bits[1]", 'words[1] == "two"'],
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("library", ["libc++", "libstdc++"])
def test_strings_that_clang_only_declares(invivo, native, put, library):
    source = """#include <string>
std::string names[2], *first = names;
void done() {}
int main() { names[1].assign("second"), done(); }"""
    path = put("names.cpp", source)
    program = compile_program(path, path.with_suffix(""), f"-stdlib={library}", compiler="clang++")
    invivo.launch(command=[program], name="app", probes=[{"where": "done"}])
    second = '"second"'
    size = "48" if library == "libc++" else "64"
    check(
        invivo,
        {"names": f'["", {second}]', "names[1]": second, "first[1]": second, "sizeof names": size},
    )


@pytest.mark.parametrize(
    "flags", [[], pytest.param(["-Ccodegen-units=16"], marks=pytest.mark.exhaustive)], ids=str
)
def test_rust(invivo, build, flags):
    program = build("objects.rs", "--edition=2021", *flags)
    invivo.launch(command=[program], name="app", probes=[{"where": line_of("objects.rs", "READY")}])
    objects = {
        "boxed": 'Dog {name = "rex", age = 3}',
        "boxed.age + 1": "4",
        "borrowed": "Whale {tons = 90}",
        "(*borrowed).tons": "90",
        "counted": "Whale {tons = 91}",
        "guarded.tons": "92",
        "locked": 'Dog {name = "fido", age = 5}',
        "zoo": "Vec(3) [Germ, Bird::Duck(2), 7]",
        "maybe": "Some(Bird::Hen)",
        "message": '"no food"',
        "parsing": "ParseIntError {kind = core::num::error::IntErrorKind::InvalidDigit}",
        "missing": "Error::Os(2)",
        "custom.0.error": 'StringError("sold out")',
        "*future": "Unresumed {step = 5}",
        "closure.step": "5",
    }
    lookups = {
        'names["key45678"]': "45678",
        'names["key"]': MISSING,
        'ordered_names.contains("key9") && !ordered_names.contains("kez")': "true",
        "octets.contains(99) && !octets.contains(100)": "true",
        "pointers[&step]": "1",
        "pointers": "HashMap(1) {ADDRESS → 5: 1}",
        "hours[Day::Friday]": "6",
        "hours[Day::Sunday]": MISSING,
        "ordered_hours[Day::Friday]": "6",
        "own[155]": "156",
        "own[200]": MISSING,
        "none[1]": MISSING,
    }
    check(invivo, objects | LOOKUPS | lookups)
