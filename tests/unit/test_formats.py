import base64
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.engines.gdb import mi
from invivo.engines.gdb.stub import Stub, split_packets
from invivo.formats import crash_output, linux, x86_64
from invivo.formats.elf import BadElfError, parse_elf
from invivo.formats.elfcore import Core, Region, parse_core, write_core
from invivo.formats.linux import Mapping, SignalInfo

damage = st.lists(st.tuples(st.integers(0, 1500), st.integers(0, 255)), max_size=6)


def damaged(data, changes, length):
    data = bytearray(data)
    for position, octet in changes:
        data[position] = octet
    return io.BytesIO(data[:length])


def small_core(tmp_path):
    registers = x86_64.unpack(bytes(range(216)), bytes(range(256)) * 2)
    mapping = Mapping(0x1000, 0x3000, "rw-p")
    core = Core(7, "app", "app -v", SignalInfo(11, 1, 0x10, None), bytes(16), {7: registers})
    core.files = [Mapping(0x5000, 0x6000, "r--p", 0x2000, "/opt/我的 app")]
    core.regions = [Region(mapping, 0, 0x2000)]
    with open(tmp_path / "core", "wb") as stream:
        write_core(stream, core, lambda address, size: b"\x07" * size)
    return core, (tmp_path / "core").read_bytes()


def test_a_core_reads_back_as_written(tmp_path):
    core, data = small_core(tmp_path)
    read = parse_core(io.BytesIO(data))
    (region,) = read.regions
    assert data[region.offset :] == b"\x07" * 0x2000
    core.regions = [core.regions[0]._replace(offset=region.offset)]
    assert read == core


def test_a_damaged_core_is_read_or_refused(tmp_path):
    data = small_core(tmp_path)[1]

    @given(damage, st.integers(0, len(data)))
    def check(changes, length):
        with suppress(BadElfError):
            assert parse_core(damaged(data, changes, length)).threads

    check()


def test_a_damaged_program_is_read_or_refused(build):
    data = build("plugin.c", "-DMAIN", "-DVERSION=1").read_bytes()
    assert parse_elf(io.BytesIO(data)).has_debug_info

    @given(damage, st.sampled_from([10, 100, 5000, len(data)]))
    def check(changes, length):
        with suppress(BadElfError):
            assert parse_elf(damaged(data, changes, length)).loads

    check()


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\\"), max_size=20), st.booleans())
def test_maps_keep_any_path(name, deleted):
    shown = f"/{name}!".replace("\n", "\\012") + " (deleted)" * deleted
    text = f"1000-2000 r-xp 00003000 08:01 42    {shown}\n2000-3000 rw-p 00000000 00:00 0 \n"
    file = Mapping(0x1000, 0x2000, "r-xp", 0x3000, f"/{name}!", 42, deleted)
    assert linux.parse_maps(text.encode()) == [file, Mapping(0x2000, 0x3000, "rw-p")]
    assert linux.parse_maps(text.encode(), files_only=True) == [file]


@given(st.text())
def test_no_text_breaks_out_of_an_mi_command(text):
    line = mi.encode_request(3, {"name": text})
    command, argument = line.split(b" ")
    assert (command, line.count(b"\n")) == (b"3-invivo", 1)
    assert json.loads(base64.b64decode(argument[1:])) == {"name": text}
    assert mi.decode_reply(b'3^done,reply="%s"\n' % argument[1:-1]) == (3, {"name": text})


@given(st.binary(max_size=40))
def test_any_mi_line_is_a_reply_or_ignored(noise):
    assert mi.decode_reply(b"~" + noise) is None
    reply = mi.decode_reply(b'5^done,reply="%s"' % noise)
    assert reply is None or isinstance(reply.body, dict)


@given(st.lists(st.binary().filter(lambda x: not set(x) & set(b"$#"))), st.integers(0, 99))
def test_packets_survive_any_split(packets, at):
    data = b"".join(b"+$%s#00" % each for each in packets)
    first, rest = split_packets(data[:at])
    assert first + split_packets(rest + data[at:])[0] == packets


@given(st.sampled_from([b"m", b"qXfer:", b"qGetTLSAddr:", b"M", b"X", b"G", b"c"]), st.binary())
def test_the_stub_answers_bad_or_writing_packets_with_an_error(command, rest):
    assert Stub().answer(command + rest).startswith(b"E")


def test_a_sanitizer_report_in_clangs_format():
    text = (
        "==9==ERROR: AddressSanitizer: stack-buffer-overflow on address 0x7f at pc 0x1\n"
        "WRITE of size 1 at 0x7f thread T0\n"
        "    #0 0x55 in ns::fill(char*, int) /my src/a b.cpp:4:12\n"
        "    #1 0x56 in _start (/bin/app+0x2c) (BuildId: ab12)\n\n"
        "    [32, 40) 'name' (line 9) <== Memory access at offset 40 overflows this variable\n"
        "SUMMARY: AddressSanitizer: stack-buffer-overflow\n"
    )
    (finding,) = crash_output.findings(text)
    assert (finding.kind, finding.pid) == ("stack-buffer-overflow", 9)
    assert finding.detail == "write of size 1, overflows 'name'"
    assert finding.stacks[0].frames == [
        ("ns::fill(char*, int)", "/my src/a b.cpp", 4, "", 0x55),
        ("_start", "", None, "/bin/app", 0x56),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "thread 'main' (12) panicked at src/a.rs:3:5:\nnot equal\n  left: 1",
        "thread 'main' panicked at src/a.rs:3:5:\nnot equal\n  left: 1",
        "thread 'main' panicked at 'not equal\n  left: 1', src/a.rs:3:5",
    ],
)
def test_panics_as_each_version_of_rust_prints_them(text):
    (panic,) = crash_output.panics(f"{text}\nnote: run with")
    assert (panic.file, panic.line, panic.message) == ("src/a.rs", 3, "not equal; left: 1")


fragments = [
    "ERROR: AddressSanitizer: ",
    "a.c:1:2: runtime error: ",
    "\n",
    "    #0 ",
    "0x1",
    " in ",
    "(",
    "x",
]


@given(st.lists(st.sampled_from(fragments)).map("".join))
def test_any_output_can_be_searched_for_findings(text):
    assert all(stack.frames for each in crash_output.findings(text) for stack in each.stacks)
