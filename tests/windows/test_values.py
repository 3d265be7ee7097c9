"""Expressions and natvis, on a Wine process that is read from Linux."""

import shutil

import pytest

from invivo.core.policy import Secrecy
from tests.harness import PROGRAMS
from tests.windows.toolchain import compile_for_windows
from tests.windows.wine import WineChild

BUILDS = [("msvc", 64), ("msvc", 32), ("mingw", 64), ("mingw", 32)]


@pytest.fixture(scope="module", params=BUILDS, ids=lambda each: f"{each[0]}-{each[1]}")
def typed(request, wine, build_for_windows):
    abi, bits = request.param
    embedded = [f"-Wl,/natvis:{PROGRAMS}/typed.natvis"] * (abi == "msvc")
    program = build_for_windows("typed.cpp", *embedded, abi=abi, bits=bits)
    if not embedded:
        shutil.copy(PROGRAMS / "typed.natvis", program.parent)
    with WineChild(wine, program) as child:
        yield child


def check(invivo, child, expected):
    assert dict(zip(expected, invivo.values(child.target, *expected), strict=True)) == expected


def test_scalars_and_strings(invivo, typed):
    expected = {
        "level": "High",
        "(int)level": "200",
        "(int)delta": "-2",
        "access": "Read | Run",
        "flags": "{ready = 1, lean = -3, wide = 70000}",
        "either.part": "1.5",
        "tenth": "0.1",
        "huge": "18446744073709551615",
        "letter": "113 'q'",
        "label": '"abc"',
        "greeting": '"héllo 世界"',
        "wide_greeting": '"世界 wide"',
        "grid": "[[1, 2, 3], [4, 5, 6]]",
        "third": "5",
        "*nowhere": "<unreadable: no memory at 0x40>",
        "shop::Till::opened": "7",
        "opened": "7",
    }
    check(invivo, typed, expected)


def test_expressions(invivo, typed):
    expected = {
        "-7 / 2": "-3",
        "-7 % 2": "-1",
        "1u - 2": "4294967295",
        "(unsigned char)200 + (unsigned char)200": "400",
        "true + true": "2",
        "flags.ready - 2": "-1",
        "-flags.ready": "-1",
        "flags.ready > -1": "true",
        "ratio * 2 + flags.lean": "-2.5",
        "1 / (served - served)": "<unreadable: division by zero>",
        "level == High && delta == Delta::Down": "true",
        "shop::stock > 9 ? numbers[4] : *nowhere": "11",
        "&grid[1][1] - &grid[0][0]": "4",
        "*(numbers + 3)": "7",
        "typed!numbers[1..3]": "[3, 5]",
        "((typed!Halves*)&handle)->high": "171",
        "sizeof(Flags) + sizeof numbers": "24",
        'greeting == "héllo 世界"': "true",
        "strlen(label)": "3",
        "numbers[5]": "<unreadable: index 5 is out of range: the length is 5>",
    }
    check(invivo, typed, expected)
    asked = {"target": typed.target}
    assert invivo.refusal("evaluate", expressions=["served = 1"], **asked).startswith("bad_arg")
    assert invivo.refusal("evaluate", expressions=["nonesuch"], **asked).startswith("not_found")


def test_dynamic_types_without_rtti(invivo, typed):
    square = 'Square {Shape::id = 1, name = "plain", side = 4, id = 2}'
    expected = {
        "*shape": square,
        "*named": square,
        "((Square*)named)->side": "4",
        "(Named*)(Square*)shape == named": "true",
        "*shared": "Diamond {left = 10, right = 20, own = 30, id = 1}",
        "((Diamond*)shared)->right": "20",
        "shared->own": "30",
        "boxed->content.y": "4",
    }
    check(invivo, typed, expected)


def test_natvis_lists(invivo, typed):
    expected = {
        "row": "Row(4) [2, 3, 5, 7]",
        "ring": "3 of 4 [10, 20, 30]",
        "chain": "Chain(3) [1, 2, 3]",
        "circular": "Chain(1) [9]",
        "animals": 'Index(3) {"ant": 1, "bee": 2, "cow": 3}',
        "sparse": "Sparse(3) [11, 13, 15]",
        "row[2] + ring.back() + chain.size()": "38",
        'animals["cow"]': "3",
        "sparse.contains(13)": "true",
        "owner->x": "3",
    }
    check(invivo, typed, expected)
    page = invivo.evaluate(target=typed.target, expressions=["chain"], offset=1, limit=1).text
    assert "[…, 2, …]" in page


def test_natvis_display_strings(invivo, session, typed):
    expected = {
        "handle": "slot 7 of 0x00AB (00ab0007)",
        "wide": '<世界> "世界 wide"',
        "point": "(3, 4) {[sum] = 7, [brief] = at 3/4}",
        "pixel": "(5, 6) {[sum] = 11, [brief] = at 5/6, colour = 255}",
        "login": "alice with <redacted>",
    }
    check(invivo, typed, expected)
    check(session(secrecy=Secrecy.HIDE_TEXT), typed, {"login": "<redacted> with <redacted>"})


def test_a_rule_that_fails_says_so(invivo, typed):
    text = invivo.evaluate(
        target=typed.target, expressions=["renamed", "sneaky", "broken_row"]
    ).text
    assert "renamed = {now = 8}" in text
    assert "Renamed in typed.natvis failed (no symbol `before`), so raw fields" in text
    assert "sneaky = {count = 1}" in text
    assert "count = -9" in text


def test_symbols_and_a_process_that_runs_on(invivo, typed):
    asked = {"target": typed.target}
    assert "debug information: full from typed.pdb" in invivo.symbols(**asked).text
    assert "vtable for Square" in invivo.symbols(address="*(void**)shape", **asked).text
    assert "grid[1][2]" in invivo.symbols(address="&grid[1][2]", **asked).text
    assert "typed.cpp:" in invivo.symbols(pattern="Till::p?y", **asked).text
    assert "kernel32.dll" in invivo.symbols(pattern="kernel32!ExitProcess", **asked).text
    assert "virtual base: Shape" in invivo.symbols(type="Left", **asked).text
    assert "lean: int   bits 1..5" in invivo.symbols(type="Flags", **asked).text
    served = typed.tell("")
    assert invivo.values(typed.target, "served") == [served]


@pytest.mark.parametrize("bits", [64, 32])
def test_the_standard_library(invivo, wine, build_for_windows, bits):
    expected = {
        "brief": '"tea"',
        "lengthy.size()": "100",
        "with_nul": '"a\\x00b"',
        "wide": '"世界"',
        "view": '"bcd"',
        "items": 'vector(2) [{name = "tea", price = 1.5}, {name = "jam", price = 2.0}]',
        "bits": "vector(3) [true, false, true]",
        "three": "array(3) [1, 2, 3]",
        "queue[0] + queue.back() + queue.size()": "212",
        "list": "list(2) [0.5, 1.5]",
        "stock": 'map(3) {"a": 1, "b": 2, "c": 3}',
        "set": "set(3) [1, 2, 3]",
        "prices": 'unordered_map(1) {"tea": 1.5}',
        "squares[3]": "9",
        "seen": "unordered_set(1) [7]",
        "owned->price + *shared": "9.0",
        "unowned": "nullptr",
        "some": "5",
        "none": "empty optional",
        "counter + 1": "12",
    }
    with WineChild(wine, build_for_windows("standard.cpp", bits=bits)) as child:
        check(invivo, child, expected)


def test_configured_rules_come_first_and_bad_ones_are_named(
    session, wine, build_for_windows, tmp_path
):
    rule = '<Type Name="Point"><DisplayString>横 {x}</DisplayString><Expand/></Type>'
    (tmp_path / "我的.natvis").write_text(f"<AutoVisualizer>{rule}</AutoVisualizer>", "utf-16")
    (tmp_path / "bad.natvis").write_text("<AutoVisualizer>")
    (tmp_path / "invivo.toml").write_text('natvis = ["."]')
    embedded = f"-Wl,/natvis:{PROGRAMS}/typed.natvis"
    with WineChild(wine, build_for_windows("typed.cpp", embedded, abi="msvc", bits=64)) as child:
        text = session().evaluate(target=child.target, expressions=["point", "endless"]).text
    assert "point = 横 3" in text
    assert "bad.natvis is not used: it is damaged XML: no element found in line 1" in text
    assert "Endless in typed.natvis failed (gave up after 2 s" in text


def test_a_rebuild_is_never_taken_for_the_running_program(session, wine, home, tmp_path):
    source, program = shutil.copy(PROGRAMS / "typed.cpp", tmp_path), tmp_path / "typed.exe"
    compile_for_windows(source, program, abi="msvc")
    with WineChild(wine, program) as child:
        assert session().values(child.target, "shop::stock") == ["12"]
        compile_for_windows(source, program, "-Dstock=renamed_stock", abi="msvc")
        assert session().values(child.target, "shop::stock") == ["12"]
        shutil.rmtree(home / "cache")
        refusal = session().refusal("evaluate", target=child.target, expressions=["shop::stock"])
        assert "typed.pdb is from another build" in refusal


def test_a_python_that_msvc_built(invivo, wine):
    from tests.windows.inside import PYTHON

    with WineChild(wine, PYTHON / "python.exe", "-uc", "print('ready'); input()") as child:
        asked = "PyList_Type.tp_name", "python312!PyBool_Type.tp_base->tp_name"
        assert invivo.values(child.target, *asked) == ['"list"', '"int"']
