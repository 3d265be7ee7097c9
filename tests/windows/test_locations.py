"""Where the PDB reader finds variables: in records that are written here, and against LLVM."""

import struct
from collections import Counter
from types import SimpleNamespace

import pytest

from invivo.formats.cpp_types import PRIMITIVES, Body, Field, Type, TypeKind
from invivo.formats.pdb.database import Pdb
from invivo.formats.pdb.lines import Lines
from invivo.formats.pdb.units import Unit
from invivo.formats.pdb.variables import VIRTUAL_FRAME, Place
from invivo.formats.windows.registers import CODEVIEW
from invivo.targets.native.symbols.pdb.frame_variables import FrameVariables, PhysicalFrame
from invivo.targets.native.symbols.pdb.typed import records
from invivo.targets.native.symbols.pdb.typed.objects import BadValueError, number_of
from tests.harness import samples
from tests.windows.llvm_symbols import FRAME, functions_of

EDX, RBX, RCX, RDX, RSP = 19, 329, 330, 331, 335
START, SIZE, STACK = 0x1000, 0x100, 0x7000
LONG = PRIMITIVES["long long"]
PAIR = Type(
    TypeKind.RECORD, "Pair", 16, load_body=lambda: Body((Field("a", LONG), Field("b", LONG, 8)))
)
MSVC = "Microsoft (R) Optimizing Compiler"


def record(kind, layout, *fields, name=None):
    data = struct.pack(f"<{layout}", *fields) + (b"" if name is None else name.encode() + b"\0")
    return struct.pack("<HH", len(data) + 2, kind) + data


def local(name, flags=0, kind=0):
    return record(0x113E, "IH", kind, flags, name=name)


def in_register(register, start, size, maybe=0):
    return record(0x1141, "HHIHH", register, maybe, START + start, 1, size)


def slot(offset):
    return record(0x1144, "i", offset)


def frame(flags=1 << 20):
    """Its locals and parameters are counted from rsp."""
    return record(0x1012, "22xI", flags | 1 << 14 | 1 << 16)


def activation(*inside, at=0x20, flags=0x80, compiler=MSVC):
    head = bytes(4) + record(0x113C, "22x", name=compiler)

    def procedure(end):
        return record(0x1110, "8IHB", 0, end, 0, SIZE, 0, 0, 0, START, 1, flags, name="f")

    body = b"".join(inside)
    data = head + procedure(len(head + procedure(0) + body)) + body + record(6, "")
    locate = lambda _section, offset: offset  # noqa: E731
    unit = Unit(data, lambda: Lines(b"", locate, str), locate, str, 8)
    (found,) = unit.activations(unit.function_at(START + at), START + at)
    return found


def places(*inside, **options):
    return {each.name: each.place for each in activation(*inside, **options).variables}


def values(*inside, code=b"", stack=(), **registers):
    """Read each variable in a frame that has made a call. Its caller's rsp is STACK + 48."""
    memory = dict(enumerate(code.ljust(64, b"\x90"), START))
    for offset, number in dict(stack).items():
        memory.update(enumerate(number.to_bytes(8, "little"), STACK + offset))
    program = SimpleNamespace(
        pointer_size=8, read=lambda at, size: bytes(memory.get(at + n, 0) for n in range(size))
    )
    types = SimpleNamespace(get=[LONG, PAIR].__getitem__)
    module = SimpleNamespace(start=0, pe=None, pdb=SimpleNamespace(types=types))
    physical = PhysicalFrame(
        {"rsp": STACK, **registers}, START + 33, START + 32, module, STACK + 48
    )
    found = activation(*inside, frame())
    located = FrameVariables(program, physical, [found])

    def value(variable, *path):
        try:
            item = located.object_of(variable)
            if item.type is PAIR and not path:
                return value(variable, "a"), value(variable, "b")
            return number_of(program, records.member(program, item, *path) if path else item)
        except BadValueError as error:
            return error.status.value

    return {x.name: located.doubt_about(x) or value(x) for x in found.variables}


def test_the_frame_is_described_after_the_variables():
    assert places(local("x"), slot(40), frame()) == {"x": Place(RSP, 40)}


def test_a_range_comes_before_the_slot():
    written = local("x", 1), in_register(RCX, 0, 27), slot(48), frame()
    assert places(*written, at=26) == {"x": Place(RCX)}
    assert places(*written, at=27) == {"x": Place(RSP, 48)}


def test_an_argument_is_in_its_slot_only_if_the_prologue_put_it_there():
    written, stack = (local("x", 1), in_register(RCX, 0, 8), slot(48)), {48: 7}
    assert values(*written, stack=stack, code=bytes.fromhex("48894c2408")) == {"x": 7}
    assert values(*written, stack=stack, code=bytes.fromhex("488bc4 48894808")) == {"x": 7}
    for other in ("48895c2408", "4c894c2408", "48894808"):
        assert values(*written, stack=stack, code=bytes.fromhex(other)) == {"x": "optimized_out"}
    assert values(local("fifth", 1), slot(80), stack={80: 5}) == {"fifth": 5}


def test_optimised_code_without_ranges_has_only_its_aggregates():
    number, pair = (record(0x1111, "iIH", 16, n, RSP, name=x) for n, x in enumerate("np"))
    assert values(number, pair, stack={16: 1, 24: 2}) == {"n": "optimized_out", "p": (1, 2)}


def test_a_register_that_only_some_paths_fill_is_not_read():
    assert values(local("x"), in_register(RBX, 0, 64, maybe=1), rbx=3) == {"x": "optimized_out"}


def test_a_static_keeps_its_ranges_to_itself():
    static = record(0x1153, "IIH", 0, 0, 0x600, name="bloom"), in_register(RBX, 0, 64)
    assert places(local("eol"), *static, frame()) == {"eol": None}
    assert places(local("global", 0x200), in_register(RBX, 0, 8), frame()) == {}


def test_variables_behind_a_pointer():
    plain = record(0x1171, "iIiH", 8, 0, 16, RSP, name="plain")
    ranged = local("ranged"), record(0x1177, "HHiiIHH", RSP, 0, 8, 24, START, 1, SIZE)
    stack = {8: STACK + 0x100, 0x110: 11, 0x118: 12}
    assert values(*ranged, plain, stack=stack) == {"plain": 11, "ranged": 12}
    assert places(record(0x1170, "iIi", -8, 0, 4, name="x86"), frame()) == {"x86": Place(22, -8, 4)}


def test_code_that_is_optimised_for_size():
    assert activation(frame(0), flags=0x80).is_optimised
    assert not activation(frame(0), flags=0).is_optimised
    assert not activation(frame(0), flags=0x80, compiler="clang version 19").is_optimised


def test_what_clang_calls_a_constant_in_optimised_code_is_none():
    constant = record(0x1107, "IH", 0, 0, name="total")
    for compiler, flags, is_believed in [
        (MSVC, 1 << 20, True),
        ("clang", 0, True),
        ("clang", 1 << 20, False),
    ]:
        (total,) = activation(constant, frame(flags), compiler=compiler).variables
        assert bool(total.fixed) == is_believed


def test_a_variable_in_pieces():
    second = record(0x1143, "HHIIHH", RBX, 0, 8, START, 1, SIZE)
    first = record(0x1145, "HHiIHH", VIRTUAL_FRAME, 1, 32, START, 1, SIZE)
    state = {"rbx": 2, "stack": {32: 1}}
    assert values(local("p", kind=1), second, **state) == {"p": ("optimized_out", 2)}
    assert values(local("p", kind=1), second, first, **state) == {"p": (1, 2)}
    assert values(local("p", kind=1), second, slot(32), **state) == {"p": (1, 2)}


def test_what_may_be_another_variable_says_so():
    twice = local("i"), in_register(RBX, 0, 64), local("i"), in_register(RDX, 64, 64)
    assert values(*twice, rbx=1) == {"i": "its function has 2 variables of this name"}
    assert places(*twice, frame()) == {"i": Place(RBX)}
    assert (
        values(local("a"), slot(32), local("b"), slot(32))["a"] == "it shares its memory with `b`"
    )


def register_named(name):
    """LLVM's name of a register, as ours of the whole register."""
    name = {"frame": FRAME, "vframe": FRAME}.get(name := name.lower(), name)
    if name.isdecimal() or "mm" in name or name == FRAME:
        return CODEVIEW[int(name)].name if name.isdecimal() else name.replace("amd64_y", "x")
    if name[1].isdecimal():
        return name.rstrip("bwd")
    stem = name.lstrip("er").removesuffix("l").removesuffix("h").removesuffix("x")
    return f"r{stem}x" if len(stem) == 1 else f"r{stem}"


def theirs(function, local, ranges):
    base = function.bases["param" in local.flags]

    def named(each):
        is_frame = each.register == FRAME or (each.register == "VFRAME" and base[0] == "R")
        return register_named(base if is_frame else each.register)

    return {(each.at, named(each), each.offset) for each in ranges}


def ours(at, place):
    name = FRAME if place.register == VIRTUAL_FRAME else CODEVIEW[place.register].name
    return at, name, place.offset


def agrees(function, local, variable, address):
    """Whether this is one of the best places that LLVM lists. Also says which kind of place."""
    if any(address in each.unsure for each in local.ranges):
        return "past gaps that LLVM loses"
    sure = [each for each in local.ranges if each.covers(address) and not each.is_doubtful]
    whole = [each for each in sure if each.at is None]
    slots = [each for each in local.ranges if each.pieces is None]
    wanted = theirs(function, local, whole or slots[-1:])
    if ours(None, variable.place) not in wanted if variable.place else wanted:
        return None
    pieces = set() if whole else theirs(function, local, sure)
    found = {ours(*each) for each in variable.pieces}
    if not found <= pieces or {x[0] for x in found} != {x[0] for x in pieces}:
        return None
    if whole:
        return "in a register" if variable.place.offset is None else "in memory"
    return "in pieces" if pieces else "in its slot" if slots else "lost"


def scopes_at(scope, address):
    """The scopes that have an address, in a list for the function and for each inlined call."""
    found = [[scope]]
    for each in scope.inner:
        if any(address in piece for piece in each.pieces):
            first, *rest = scopes_at(each, address)
            if each.kind == "S_BLOCK32":
                found[0] += first
            found += rest if each.kind == "S_BLOCK32" else [first, *rest]
    return found


def addresses_in(function):
    """Both sides of each edge of a range, a gap and a scope, and the middle of the function."""
    scopes, (code,) = list(function.all()), function.pieces
    ranges = (x for scope in scopes for local in scope.locals for x in local.ranges)
    pieces = [piece for each in (*scopes, *ranges) for piece in each.pieces or ()]
    edges = {x + step for piece in pieces for x in (piece.start, piece.stop) for step in (-1, 0)}
    return sorted(each for each in {*edges, code.start + len(code) // 2} if each in code)


def compare(path, every=1):
    pdb, counts, wrong = Pdb(path), Counter(), []
    for function in list(functions_of(path))[::every]:
        start = function.pieces[0].start
        # The linker keeps one of several functions that have the same code.
        if (found := pdb.function_at(start)) is None or found.name != function.name:
            counts["folded functions"] += 1
            continue
        counts["functions"] += 1
        has_ranges = bool(function.locals)
        for address in addresses_in(function):
            counts["addresses"] += 1
            groups = scopes_at(function, address)
            for scopes, read in zip(groups, pdb.activations(address)[::-1], strict=True):
                listed = [x for scope in scopes for x in scope.locals if "enreg" not in x.flags]
                listed += [x for scope in scopes for x in scope.plain if not has_ranges]
                names = {each.name for each in listed}
                # The others are constants.
                variables = [
                    x
                    for x in read.variables
                    if x.place or x.pieces or (x.name in names and not x.fixed)
                ]
                assert {x.name for x in variables} == {x.name for x in listed}, function.name
                for each in variables:
                    namesakes = (x for x in listed if (x.name, x.type) == (each.name, each.type))
                    verdicts = (agrees(function, x, each, address) for x in namesakes)
                    if (kind := next(filter(None, verdicts), None)) is None:
                        wrong.append((function.name, address, each))
                    counts[kind] += 1
                    counts["in inlined calls"] += scopes[0] is not function
    assert not wrong[:5], len(wrong)
    return counts


@pytest.mark.parametrize("bits", [64, pytest.param(32, marks=pytest.mark.exhaustive)])
def test_what_clang_optimised_agrees_with_llvm(build_for_windows, bits):
    counts = compare(build_for_windows("standard.cpp", "-O2", bits=bits).with_suffix(".pdb"))
    kinds = "in a register", "in memory", "in pieces", "lost", "in inlined calls"
    assert all(counts[each] > 10 for each in kinds), counts


@pytest.mark.exhaustive
def test_what_msvc_optimised_agrees_with_llvm(real):
    counts = compare(real.path, every=60)
    assert min(counts["in a register"], counts["in its slot"]) > 1000, counts


def test_clang_does_not_say_that_all_is_optimised(build_for_windows):
    def optimised(*flags, name="typed.cpp", **options):
        path = build_for_windows(name, *flags, **options).with_suffix(".pdb")
        starts, pdb = (each.pieces[0].start for each in functions_of(path)), Pdb(path)
        return [x.name for x in (pdb.activations(at)[-1] for at in starts) if x.is_optimised]

    assert not optimised(name="standard.cpp", bits=64)
    assert "Square::area" in optimised("-Os", abi="msvc")


@pytest.mark.samples
@pytest.mark.timeout(3600)
def test_every_variable_of_real_pdbs_agrees_with_llvm():
    for path in samples("*.pdb"):
        with path.open("rb") as file:
            if file.read(4) == b"BSJB":
                continue
        counts = compare(path)
        print(path.name, dict(counts))
        assert counts["functions"]
