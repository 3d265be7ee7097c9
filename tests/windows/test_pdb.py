"""The PDB reader against LLVM's, on a PDB that MSVC wrote, and on damaged ones."""

import http.server
import random
import re
import shutil
import subprocess
import threading
from contextlib import suppress
from functools import partial

import pytest

from invivo.core.config import Config, LimitsTable
from invivo.formats import natvis
from invivo.formats.binary import DamagedError
from invivo.formats.pdb.database import Pdb
from invivo.formats.pdb.globals import Role
from invivo.formats.windows.decoration import undecorated
from invivo.formats.windows.pe import PdbLink
from invivo.formats.xml.tree import XmlError
from invivo.targets.native.symbols.pdb.files import NoPdbError, SymbolFiles, identity_of
from tests.harness import PROGRAMS, require
from tests.runtimes import ENGINES

PYTHON = ENGINES / "windows-python"


@pytest.fixture
def small(build_for_windows):
    return build_for_windows("typed.cpp", "-O1", abi="msvc", bits=32).with_suffix(".pdb")


def dump(pdb, what):
    return subprocess.check_output([require("llvm-pdbutil-19"), "dump", what, pdb.path], text=True)


def test_every_layout_agrees_with_llvm(real):
    records = re.split(r"^ *(0x[0-9A-F]+) \| ", dump(real, "-types"), flags=re.M)[1:]
    records = {int(x, 16): text for x, text in zip(records[::2], records[1::2], strict=True)}
    members = 0
    for number, text in records.items():
        if not text.startswith(("LF_STRUCTURE", "LF_UNION", "LF_ENUM")) or "forward ref" in text:
            continue
        kind, listed = real.types.get(number), re.search(r"field list: (0x\w+)", text)
        listed = records[int(listed[1], 16)] if listed else ""
        if "LF_INDEX" in listed:
            continue
        assert kind.name == text.split("`")[1]
        if text.startswith("LF_ENUM"):
            theirs = [
                (x, int(y) % 2**32) for x, y in re.findall(r"ATE \[(\w+) = (-?\d+)\]", listed)
            ]
            assert [(x, y % 2**32) for x, y in kind.body.constants] == theirs
            continue
        assert kind.size == int(re.search(r"sizeof (\d+)", text)[1])
        theirs = re.findall(r"LF_MEMBER \[name = `(.*?)`, .*?offset = (\d+)", listed)
        assert [(x.name, str(x.offset)) for x in kind.body.fields if not x.is_base] == theirs
        members += len(theirs)
    assert members > 5000


def test_publics_are_found_by_name_and_address(real):
    names = re.findall(r"S_PUB32 .*?`(.*)`\n.*addr = 0001:", dump(real, "-publics"))
    for name in random.Random(1).sample(names, 300):
        (found,) = (x for x in real.globals.named(name) if x.role is Role.PUBLIC_CODE)
        assert (
            found in real.globals.publics_at(found.value)
            or real.globals.publics_at(found.value)[63:]
        )


def test_lines_agree_with_llvm(real):
    chance = random.Random(2)
    functions = [real.function(x) for x in real.globals.containing("Py") if x.role is Role.FUNCTION]
    offsets = [x.start + chance.randrange(x.size) for x in chance.sample(functions, 300)]
    command = [
        require("llvm-symbolizer-19"),
        "--relative-address",
        "--obj",
        PYTHON / "python312.dll",
    ]
    told = subprocess.check_output([*command, *map(hex, offsets)], text=True).strip().split("\n\n")
    same = inlined = 0
    for offset, text in zip(offsets, told, strict=True):
        *inner, outer = real.activations(offset)
        same += f":{outer.line.number}:" in text.splitlines()[-1]
        # LLVM loses calls that are inlined in inlined calls.
        assert set(text.splitlines()[:-2:2]) <= {each.name for each in inner}
        inlined += bool(inner)
    # Of several lines at one address, LLVM takes the first, which has no code.
    assert same > 280
    assert inlined > 50


def test_a_pdb_is_a_target(invivo, real):
    asked = {"target": real.path}
    assert "+24    ob_item: _object **" in invivo.symbols(type="PyListObject", **asked).text
    assert "listobject.c:" in invivo.symbols(pattern="PyList_App*", **asked).text
    assert "_typeobject" in invivo.symbols(type="*typeobj*", **asked).text
    assert "PyList_Append" in invivo.symbols(address="PyList_Append", **asked).text
    assert "It serves symbols" in invivo.refusal("inspect", **asked)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda data: data.replace(b"\xdc\x51\x33\x01", b"MINI"), "a FASTLINK PDB"),
        (lambda data: b"BSJB" + data, "a portable PDB"),
        (lambda data: data[: len(data) // 2], "damaged: it is cut short"),
        (lambda data: b"", "not a PDB"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(invivo, small, tmp_path, change, reason):
    (tmp_path / "x.pdb").write_bytes(change(small.read_bytes()))
    refusal = invivo.refusal("symbols", target="x.pdb")
    assert refusal.startswith("bad_file")
    assert reason in refusal


def read_everything(path):
    pdb = Pdb(path)
    for each in pdb.globals.containing(""):
        with suppress(DamagedError):
            fields = pdb.types.get(each.type).body.fields
            assert all(x.type.target.size >= 0 for x in fields)
            if each.role is Role.FUNCTION and (function := pdb.function(each)):
                pdb.activations(function.start + function.size // 2)
                pdb.frame_rule(function.start)
    return [list(pdb.unit(x[0]).inlined_calls()) for x in pdb.sources.values()]


def test_damage_raises_nothing_else(small, tmp_path):
    data, chance, opened = small.read_bytes(), random.Random(3), 0
    assert any(read_everything(small))
    used = [at for at, octet in enumerate(data) if octet not in (0, 0xFF)]
    for _turn in range(250):
        damaged = bytearray(data)
        for at in chance.sample(used, chance.choice([1, 8, 60])):
            damaged[at] = chance.choice([0, 0xFF, 0x80, chance.randrange(256)])
        (tmp_path / "x.pdb").write_bytes(damaged)
        with suppress(DamagedError):
            read_everything(tmp_path / "x.pdb")
            opened += 1
    assert 50 < opened < 250


def test_damaged_natvis_raises_nothing_else():
    data, chance = (PROGRAMS / "typed.natvis").read_bytes(), random.Random(4)
    assert len(natvis.parse(data, "")) == 13
    for _turn in range(300):
        at = chance.randrange(len(data))
        with suppress(XmlError):
            natvis.parse(data[:at] + chance.randbytes(2) + data[at + chance.randrange(9) :], "")
    with pytest.raises(XmlError, match="DOCTYPE"):
        natvis.parse(b'<!DOCTYPE a [<!ENTITY b "c">]><AutoVisualizer/>', "")


def test_linker_names():
    names = {"?pay@Till@shop@@QAEHPAH@Z": "shop::Till::pay", "??1Till@@QAE@XZ": "Till::~Till"}
    names |= {"_Sleep@4": "Sleep", "__ZNK4shop4Till3payEi": "shop::Till::pay", "__Z3addii": "add"}
    assert {each: undecorated(each, 4) for each in names} == names


@pytest.fixture
def store(small, tmp_path):
    """A symbol store that has the small PDB, and a link to it from another machine."""
    identity = identity_of(small)
    folder = tmp_path / "store" / small.name / str(identity)
    folder.mkdir(parents=True)
    shutil.copy(small, folder)
    return tmp_path / "store", PdbLink(identity, rf"C:\build\{small.name}")


def test_symbol_folders(store, small, tmp_path):
    folder, link = store
    for each in (folder, small.parent):
        files = SymbolFiles(tmp_path / "cache", Config(debug_dirs=[each]))
        found = files.pdb(link, [], [])
        assert found.path.is_relative_to(folder if each is folder else tmp_path / "cache")
    older = link._replace(identity=link.identity._replace(age=link.identity.age + 1))
    with pytest.raises(NoPdbError, match="from another build"):
        files.pdb(older, [], [])


def test_the_cache_has_a_limit(real, small, tmp_path):
    files = SymbolFiles(
        tmp_path, Config(limits=LimitsTable(symbols_mb=real.path.stat().st_size // 2**20 + 1))
    )
    files.copy_of(real.path)
    for number in range(12):
        last = files.copy_of(shutil.copy(small, tmp_path / f"{number}.pdb")).path
    assert last.exists()
    assert not list(tmp_path.glob("symbols/python312.pdb/*/*"))


def test_a_symbol_server_is_asked_only_if_it_is_named(store, tmp_path, monkeypatch, cleanup):
    folder, link = store
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    server = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), handler))
    threading.Thread(target=server.serve_forever).start()
    cleanup.callback(server.shutdown)
    with pytest.raises(NoPdbError, match="was not found"):
        SymbolFiles(tmp_path / "cache", Config()).pdb(link, [], [])
    monkeypatch.setenv("INVIVO_SYMBOL_SERVERS", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    files = SymbolFiles(tmp_path / "cache", Config())
    assert files.pdb(link, [], []).types.named("Square").size == 24
    with pytest.raises(NoPdbError, match="answered 404"):
        files.pdb(link._replace(path="other.pdb"), [], [])
