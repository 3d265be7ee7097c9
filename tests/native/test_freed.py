"""What a dangling pointer points to is marked as freed, and nothing else is."""

import ctypes.util
import os
import re
from pathlib import Path

import psutil
import pytest

from invivo.formats.elf import parse_elf
from tests.harness import compile_program, lacking

FREED = """
    *cached *deleted *fast *small *unsorted *large *merged *in_top *of_a_thread *in_another_arena
    *overwritten *interior *far_inside text view cached cached->row cached->is_paid cached[0]
    cached->id+1 stale stale.name strlen(text)
"""
LIVE = """
    *live *reused *beside_merged *live_in_another_arena *mapped *linked *to_global *live_interior
    *live_far_inside *end_of_live booking live->row &cached->row==0 sizeof(*cached) cached!=0
"""


def marks(value):
    return value.freed + sum(map(marks, value.children))


def marked(invivo, target):
    answer = invivo.evaluate(target=str(target), expressions=[*FREED.split(), *LIVE.split()])
    return [each.name for each in answer.result.values if marks(each)]


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param((), marks=pytest.mark.exhaustive),
        ("-fsanitize=address",),
        pytest.param(("-static",), marks=pytest.mark.exhaustive),
        pytest.param(("-no-pie", "-O1"), marks=pytest.mark.exhaustive),
    ],
    ids=str,
)
def test_a_running_process(invivo, build, start, flags):
    assert marked(invivo, start(build("dangling.cpp", *flags)).pid) == FREED.split()


def test_without_the_debug_file_of_glibc(invivo, build, start, put):
    libc = Path(next(x.path for x in psutil.Process().memory_maps() if "/libc.so" in x.path))
    with libc.open("rb") as stream:
        build_id = parse_elf(stream).build_id
    copy = put("libc.so.6", libc.read_bytes().replace(build_id, build_id[::-1]))
    child = start(build("dangling.cpp"), env=os.environ | {"LD_LIBRARY_PATH": str(copy.parent)})
    assert marked(invivo, child.pid) == FREED.split()
    assert re.search(r"libc\.so\.6 .*stripped", invivo.symbols(target=child.pid).text)


def test_a_crash_and_its_dump(invivo, build):
    text = invivo.run(command=[build("dangling.cpp")], stdin="", dump=True).text
    assert "gone = 0x" in text
    assert " → <freed> {id = " in text
    assert marked(invivo, "last") == FREED.split()
    frame = text.partition(" in check")[0].rpartition("#")[2].split()[0]
    variables = invivo.inspect(target="last", frame=int(frame)).result.reading.values
    found = {each.name: marks(each) for each in variables}
    assert found == {"gone": 1, "also_gone": 1, "on_stack": 0, "nested": 2}


@pytest.mark.exhaustive
def test_another_allocator(invivo, build, start):
    library = ctypes.util.find_library("jemalloc") or lacking("jemalloc")
    child = start(build("dangling.cpp"), env=os.environ | {"LD_PRELOAD": library})
    assert marked(invivo, child.pid) == []


def test_rust(invivo, native, put):
    source = """fn main() {
    let (gone, kept) = (Box::new([1u64; 4]), Box::new([2u64; 4]));
    let dangling: *const [u64; 4] = &*gone;
    drop(gone);
    std::hint::black_box((dangling, &kept));
}"""
    path = put("boxes.rs", source)
    program = compile_program(path, path.with_suffix(""))
    invivo.launch(command=[program], name="app", probes=[{"where": "boxes.rs:5"}])
    dangling, kept = invivo.values("app", "*dangling", "*kept")
    assert dangling.startswith("<freed> [")
    assert kept == "[2, 2, 2, 2]"
