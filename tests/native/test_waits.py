"""What native threads wait for and who could end that, with glibc, musl, C++ and Rust."""

import re
import subprocess

import psutil
import pytest

from invivo.targets.api.model import WaitKind
from invivo.targets.common.wait_graph import WaitGraph
from tests.harness import line_of, require, until

exhaustive = pytest.mark.exhaustive

# For each thread, what it waits for and its owners. An address in a name is left out.
C = {
    "stuck": ("thread", "write_letter"),
    "write_letter": ("pen", "sign_letter"),
    "sign_letter": ("ink", "write_letter"),
    "pay": ("to->lock", "pay"),
    "lock_nested": ("inner", "lock_inner"),
    "lock_inner": ("nested", "lock_nested"),
    "lock_twice": ("desk", "lock_twice"),
    "upgrade": ("index_lock", "upgrade"),
    "keep_lamp": ("condition arrived",),
    "try_lamp": ("lamp", "keep_lamp"),
    "complain": ("the lock of a stdio stream", "keep_lamp"),
    "take_ticket": ("semaphore tickets",),
    "meet_nobody": ("the others at barrier never",),
    "set_up_once": ("the initialisation of setup", "set_up_once"),
    "want_damaged": ("damaged",),
}
C_DEADLOCKS = [
    "lock_inner lock_nested",
    "lock_twice",
    "pay pay",
    "set_up_once",
    "sign_letter write_letter",
    "upgrade",
]
CPP = {
    "read_prices": ("till", "set_prices"),
    "set_prices": ("prices", "read_prices", "read_prices"),
    # `has_read` has a guard of this lock too, but has unlocked it.
    "upgrade": ("catalogue", "upgrade"),
    "await_opening": ("condition opened",),
    "try_safe": ("safe", "await_opening"),
    "use_limit": ("config_lock", "reload"),
    "reload": ("the initialisation of limit", "use_limit"),
    "keep_promise": ("semaphore seats",),
    "await_answer": ("the result of answer", "keep_promise", "stuck"),
}
RUST = {
    "check_in": ("stuck::KEY", "check_out"),
    "check_out": ("stuck::ROOM", "check_in"),
    "refill": ("stuck::QUEUE", "refill"),
    # Its own guard is still in scope, but was moved.
    "give_back": ("stuck::LENT",),
    "upgrade": ("stuck::PRICES", "upgrade"),
    "read_twice": ("stuck::MENU, behind a writer", "write_menu"),
    "write_menu": ("stuck::MENU", "read_twice"),
}
RUST_WITH_TYPES = {
    "stuck": ("thread", "nap"),
    "pay": ("to.cents", "pay"),
    "forget": ("the others at barrier stuck::NEVER",),
    "set_up": ("the initialisation of stuck::SETUP", "set_up"),
    "overfill": ("room in jobs", "overfill"),
    "await_signal": ("condition pair.1",),
    "collect": ("a message from results", "await_signal"),
}


class Look:
    """The stacks of a program whose threads have names."""

    def __init__(self, stacks):
        self.notes, self.threads = stacks.notes, stacks.threads
        self.named = {each.name: each for each in self.threads}
        self._names = {each.id: each.name for each in self.threads}

    def edges(self, wanted):
        def edge(wait):
            owners = sorted(self._names.get(each, "?") for each in wait.owners)
            return re.sub(r"@0x\w+$|(?<=thread) \d+$", "", wait.what), *owners

        return {name: (wait := self.named[name].wait) and edge(wait) for name in wanted}

    @property
    def deadlocks(self):
        rings = WaitGraph(self.threads).deadlocks()
        return sorted(" ".join(sorted(each.name for each in ring)) for ring in rings)


def look_at(invivo, child, **arguments):
    """Look once every thread has come to its last wait."""

    def settled():
        look = Look(invivo.inspect(target=child.settled().pid, **arguments).result.stacks)
        return all(each.wait for each in look.threads) and look

    return until(settled)


@pytest.mark.parametrize(
    ("compiler", "flags", "pause"),
    [
        ("gcc", (), True),
        ("musl-gcc", (), False),
        ("musl-gcc", ("-static", "-O2"), True),
        pytest.param("musl-gcc", (), True, marks=exhaustive),
        pytest.param("musl-gcc", ("-static",), False, marks=exhaustive),
        pytest.param("clang", ("-O2",), True, marks=exhaustive),
    ],
    ids=str,
)
def test_the_waits_of_c(invivo, build, start, compiler, flags, pause):
    look = look_at(invivo, start(build("stuck.c", *flags, compiler=compiler)), pause=pause)
    assert look.edges(C) == C
    assert look.deadlocks == C_DEADLOCKS
    assert [each.name for each in look.threads if each.is_main] == ["stuck"]
    assert look.named["try_lamp"].wait.has_timeout
    assert look.named["pay"].wait.held_as.startswith("from->lock@")
    for each in look.threads:
        assert each.user_frames[-1].function == ("main" if each.is_main else each.name)
        assert not each.partial
        assert "memset" not in [frame.function for frame in each.frames]
    lost, inferred = look.named["want_lost"].wait, look.named["write_letter"].wait.inferred
    assert not look.named["lock_inner"].wait.inferred
    if compiler == "musl-gcc":
        assert (lost.owner, inferred) == (None, "the source")
        assert "no thread's guards or source show who holds lost and 1 more" in look.notes
    else:
        assert lost.owner not in (None, *(each.id for each in look.threads))
        assert not inferred
        assert any("the lock damaged is overwritten" in each for each in look.notes)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++", ()),
        pytest.param("g++", ("-O2",), marks=exhaustive),
        pytest.param("clang++", ("-stdlib=libc++",), marks=exhaustive),
    ],
    ids=str,
)
def test_the_waits_of_cpp(invivo, build, start, compiler, flags):
    look = look_at(invivo, start(build("stuck.cpp", "-std=c++20", *flags, compiler=compiler)))
    assert look.edges(CPP) == CPP
    rings = ["dine dine", "load_once", "read_prices set_prices", "reload use_limit", "upgrade"]
    assert look.deadlocks == rings
    assert re.fullmatch(r"table->forks\[[01]\]@0x\w+", look.named["dine"].wait.what)
    assert look.named["set_prices"].wait.inferred == "a guard"
    assert look.named["await_answer"].wait.is_open
    assert look.named["await_opening"].wait.kind is WaitKind.EVENT
    assert [each.name for each in look.threads if each.wait.has_timeout] == ["try_safe"]


@pytest.mark.parametrize("flags", [(), pytest.param(("-O",), marks=exhaustive)], ids=str)
def test_the_waits_of_rust(invivo, build, start, flags):
    look = look_at(invivo, start(build("stuck.rs", "--edition=2021", *flags)))
    assert look.edges(RUST | RUST_WITH_TYPES) == RUST | RUST_WITH_TYPES
    rings = "check_in check_out", "pay pay", "read_twice write_menu", "refill", "set_up", "upgrade"
    assert look.deadlocks == list(rings)
    assert look.named["pay"].wait.held_as.startswith("from.cents@")
    assert look.named["nap"].wait.has_timeout


def test_a_release_build_of_rust_needs_no_debug_information(invivo, build, start):
    look = look_at(invivo, start(build("stuck.rs", "--edition=2021", "-O", debug=False)))
    assert look.edges(RUST) == RUST
    assert "pay pay" in look.deadlocks
    assert look.named["pay"].user_frames[0].function.startswith("stuck::pay")


@exhaustive
def test_without_landing_pads_the_variables_are_the_guards(invivo, build, start):
    look = look_at(invivo, start(build("stuck.rs", "--edition=2021", "-Cpanic=abort")))
    assert {"pay pay", "upgrade"} <= set(look.deadlocks)
    assert "give_back" not in look.deadlocks


def test_a_spin_lock_has_an_owner(invivo, build, start):
    child = start(build("stuck.c", compiler="gcc"), "spin")

    def edge():
        return Look(invivo.inspect(target=child.pid).result.stacks).edges(["spin"])["spin"]

    until(lambda: edge() == ("counter", "keep_lamp"))


def test_a_lock_that_was_held_at_a_fork(invivo, build, start):
    parent = start(build("stuck.c", compiler="gcc"), "fork")
    (child,) = psutil.Process(parent.pid).children()
    note = f"of process {parent.pid} at a fork"
    until(lambda: note in invivo.inspect(target=child.pid).text)
    (thread,) = invivo.inspect(target=child.pid).result.stacks.threads
    assert (thread.wait.what, thread.wait.owners, thread.wait.processes) == ("lamp", (), ())


def test_a_core_file_has_the_same_waits(invivo, build, start, tmp_path):
    child = start(build("stuck.c", compiler="musl-gcc")).settled()
    look_at(invivo, child)
    command = [require("gcore"), "-o", tmp_path / "core", str(child.pid)]
    subprocess.run(command, check=True, capture_output=True)
    threads = invivo.inspect(target=tmp_path / f"core.{child.pid}").result.stacks.threads
    rings = WaitGraph(threads).deadlocks()
    found = (" ".join(sorted(x.user_frames[-1].function for x in ring)) for ring in rings)
    assert sorted(found) == C_DEADLOCKS


def test_a_crash_inside_musl_reaches_the_callers(invivo, build):
    text = invivo.run(command=[build("stuck.c", compiler="musl-gcc"), "assert"]).text
    assert f"{line_of('stuck.c', 'ASSERTED')} in on_signal" in text
    assert f"{line_of('stuck.c', 'RAISED')} in main" in text
