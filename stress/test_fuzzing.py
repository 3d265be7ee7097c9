"""Coverage-guided fuzzing of each parser that is ours, from well-formed seeds."""

import io
import os
import re
import subprocess
import sys

import pytest

from invivo.domains.epl.formats.project import container
from invivo.engines.gdb import mi
from invivo.formats.windows.minidump import LoadedModule, Raised, ThreadState
from invivo.formats.windows.minidump_writing import Contents, Region, write_minidump
from invivo.formats.windows.pe import Identity, PdbLink
from tests.epl.projects import PAGES, shop
from tests.harness import PROGRAMS, ROOT
from tests.plc.test_language import SHARED, VARIABLES
from tests.windows.toolchain import compile_for_windows

SECONDS = int(os.environ.get("INVIVO_FUZZ_S", "60"))
MAX_MB, SLOWEST_INPUT_S = 1024, 10
PACKETS = b"qSupported:x m10,4 g ? qXfer:libraries-svr4:read::0,fff qGetTLSAddr:1,0,1 Hg1"
EXPRESSIONS = """a.b[2]->c;*(const ns::T<int, 3> *)0x10;m["k\\n"].size() + 1.5e3f;p[0..8];sizeof(x)
-!x ? 'c' : y << 2;static_cast<A &>(*b);lib!g;[x for x in y if x][1:2];{1: (2, 3)}"""
STATEMENTS = """IF b THEN i := 16#FF; ELSIF NOT b THEN q^.x := REAL#1.5; END_IF
CASE c OF Colour.Red, 1..2: pump(go := TRUE, n => i); ELSE t(PT := T#1s); END_CASE
FOR i := 1 TO 2 BY 1 DO grid[i, 0] := MAX(i, TO_INT(r)); END_FOR (* a *) {b} // c
WHILE b DO EXIT; END_WHILE REPEAT s := 'a$'b'; UNTIL b END_REPEAT"""


def small_pdb(folder):
    program = compile_for_windows(PROGRAMS / "typed.cpp", folder / "typed.exe", "-O1", abi="msvc")
    return [program.with_suffix(".pdb").read_bytes()]


def small_dump(pointer_size):
    module = LoadedModule(
        "C:\\a.exe", 0x400000, 0x1000, 1, PdbLink(Identity(bytes(16), 1), "a.pdb")
    )
    threads = [ThreadState(n, {"rsp": 0x1000, "rip": 0x400010}, 0x2000, "main") for n in (1, 2)]
    raised, regions = Raised(2, 0xC0000005, 0x400010, (0, 16)), [Region(0x1000, 64, 4, 0, True)]
    contents, file = Contents(pointer_size, 7, [module], threads, raised, regions), io.BytesIO()
    write_minidump(file, contents, lambda address, size: bytes(size))
    return file.getvalue()


SEEDS = {
    "mi": lambda _: [
        b'3^done,reply="%s"' % mi.encode_request(3, {"a": [1]})[10:-1],
        b'4^error,msg="\\""',
    ],
    "remote_protocol": lambda _: [b"+$%s#00" % each for each in PACKETS.split()],
    "pdb": small_pdb,
    "minidump": lambda _: [small_dump(4), small_dump(8)],
    "natvis": lambda _: [(PROGRAMS / "typed.natvis").read_bytes()],
    "expressions": lambda _: [x.encode() for x in re.split("[;\n]", EXPRESSIONS)],
    "structured_text": lambda _: [
        f"{SHARED} PROGRAM Main VAR {VARIABLES} END_VAR {STATEMENTS} END_PROGRAM".encode()
    ],
    "epl_file": lambda _: [
        bytes([at]) + each
        for at, each in enumerate([*(x.data for x in container.split(shop())), shop()])
    ],
    "epl_text": lambda _: [each.encode() for each in PAGES.values()],
}


@pytest.mark.parametrize("parser", SEEDS)
def test_a_parser(parser, tmp_path, figure):
    (corpus := tmp_path / "corpus").mkdir()
    for number, seed in enumerate(SEEDS[parser](tmp_path)):
        (corpus / str(number)).write_bytes(seed)
    limits = f"-max_total_time={SECONDS}", f"-rss_limit_mb={MAX_MB}", f"-timeout={SLOWEST_INPUT_S}"
    options = *limits, "-seed=1", "-print_final_stats=1", f"-artifact_prefix={tmp_path}/"
    command = sys.executable, "-m", "stress.fuzzers", parser, *options, corpus
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log[-5000:]
    found = {name: int(number) for name, number in re.findall(r"stat::(\w+): +(\d+)", log)}
    assert found["new_units_added"] > 0
    told = f"{found['number_of_executed_units']:,} inputs, at most {found['peak_rss_mb']} MB"
    figure(f"Fuzzing `{parser}` for {SECONDS} s", told)
