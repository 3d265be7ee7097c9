"""Locks and joins from their memory, and the locks that a function's source shows it to hold."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.formats.landing_pads import landing_pad
from invivo.formats.lock_calls import awaited_in, locking_at
from invivo.targets.native.linux.locks import Blocked, Futex, Process, decode, nameless_mutex
from invivo.targets.native.linux.primitives import Primitive, primitive_among

AT = 0x7F00_0000_1000


def process(data, tids, pointers=(), is_musl=False, start=AT):
    def read(address, size):
        return data[address - start :][:size] if address >= start else b""

    return Process(read, read, tids, dict(pointers), is_musl)


def test_a_join_that_waits_on_a_state_finds_its_thread_by_address():
    futex, state = Futex(AT, 9, False, 2, False), struct.pack("<I", 2)
    pointers = {1: 0x5000, 2: AT + 0x80_0000, 3: AT - 1576}
    found = decode(futex, Primitive.JOIN, process(state, {1, 2, 3}, pointers))
    assert found == Blocked(Primitive.JOIN, AT, 3)
    assert decode(futex, Primitive.JOIN, process(state, {1, 2, 3})).owner is None


def test_the_word_of_musls_plain_mutex_is_no_thread():
    futex, lock = Futex(AT + 4, 0, True, 0x80000010, False), struct.pack("<2I", 0, 0x80000010)
    assert nameless_mutex(futex, process(lock, {16}, is_musl=True)) == Blocked(Primitive.MUTEX, AT)


def test_what_a_rust_mutex_protects_is_no_owner():
    memory = process(struct.pack("<5I", 2, 0, 7, 1, 0), {7})
    assert nameless_mutex(Futex(AT, 0, True, 2, False), memory).owner == 7
    assert nameless_mutex(Futex(AT, 9, True, 2, False), memory) is None


@pytest.mark.parametrize(
    "words", [(2, 0, 7, 1, 0x5A5A5A5A), (2, 0, 7, 0x5A5A5A5A, 0), (2, 0, 1 << 30, 1, 0)]
)
def test_an_overwritten_mutex_has_no_owner(words):
    memory = process(struct.pack("<5I", *words), {7})
    found = decode(Futex(AT, 0, True, 2, False), Primitive.MUTEX, memory)
    assert found == Blocked(Primitive.MUTEX, AT, is_damaged=True)


@pytest.mark.parametrize(
    ("functions", "expected"),
    [
        (["__GI___pthread_mutex_cond_lock", "pthread_cond_wait"], Primitive.MUTEX),
        (["pthread_cond_wait", "std::__1::__shared_mutex_base::lock()"], Primitive.WRITE_LOCK),
        (["pthread_join", "__pthread_once_slow", "std::future<int>::get"], Primitive.JOIN),
        (["<std[1a2b]::sys::sync::mutex::futex::Mutex>::lock_contended"], Primitive.MUTEX),
        (["syscall", "core::ops::function::FnOnce::call_once<fn(), ()>"], None),
    ],
)
def test_the_functions_of_a_wait(functions, expected):
    assert primitive_among(functions) is expected


HELPERS = """void give(void) { mutex_unlock(&a); }
static void take(struct account *account) {
    pthread_mutex_lock(&account->lock);
}
int maybe_take(pthread_mutex_t *lock) { if (busy) return 0; pthread_mutex_lock(lock); return 1; }
void f(void) {"""


def held(body):
    """What is held at the line with `HERE`. A lock that may have been released has a `?`."""
    lines = f"{HELPERS}\n{body}\n}}".split("\n")
    line = next(number for number, text in enumerate(lines, 1) if "HERE" in text)
    found = locking_at(lines, HELPERS.count("\n") + 1, line).held
    return " ".join(each.expression + ("" if each.is_sure else "?") for each in found)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("lock(&a);\nlock(&b);\nunlock(&a);\nHERE;", "&b"),
        ("lock(&a);\nlock(&b); HERE;", "&a"),
        ("lock(&a);\nlock(\n&b); HERE;", "&a"),
        ("lock(&a);\nunlock(&a); HERE;", "&a?"),
        ('// lock(&a);\nputs("lock(&b);");\n#define L lock(&c);\nHERE;', ""),
        ("lock(&a);\nif (x) {\nunlock(&a);\nreturn;\n}\nHERE;", "&a"),
        ("lock(&a);\nif (x) unlock(&a);\nHERE;", "&a?"),
        ("if (x)\nlock(&a);\nHERE;", "&a?"),
        ("if (x) {\nlock(&a);\nHERE;\n}", "&a"),
        ("if (x) {\nlock(&a);\n} else {\nHERE;\n}", "&a?"),
        ("if (pthread_mutex_trylock(&a))\nHERE;", "&a?"),
        ("lock(&a);\nfor (;;) {\nHERE;\nunlock(&a);\n}", "&a?"),
        ("lock(&a);\nfor (;;) {\nHERE;\nunlock(&a);\nlock(&a);\n}", "&a"),
        ("lock(&a);\nwhile (x) {\nif (y) {\nunlock(&a);\nbreak;\n}\n}\nHERE;", "&a?"),
        ("lock(&a);\nwhile (x) {\nHERE;\nif (y) {\nunlock(&a);\ncontinue;\n}\n}", "&a?"),
        ("lock(&a);\nagain:\nHERE;", "&a?"),
        ("switch (x) {\ncase 1:\nlock(&a);\nbreak;\ncase 2:\nHERE;\n}", ""),
        ("lock(&node->lock);\nnode = node->next;\nHERE;", ""),
        ("lock(&a);\nlock(&b);\ngive();\nHERE;", "&b"),
        ("take(&bank[1]);\ntake(other);\nHERE;", "&bank[1].lock &other->lock"),
        ("maybe_take(&a);\nHERE;", "&a?"),
        ("lock(&job->lock);\nfinish(job);\nHERE;", "&job->lock?"),
        ("lock(&job->lock);\nstart(job);\nHERE;\nunlock(&job->lock);", "&job->lock"),
        ("lock(&a);\nlock(&b);\npthread_cond_wait(&c, &b); HERE;", "&a"),
        ("auto later = [&] {\na.lock();\n};\nHERE;", ""),
        ("{\nstd::lock_guard<std::mutex> g(a);\n}\nstd::scoped_lock h{b, *c};\nHERE;", "b *c"),
        ("std::unique_lock g(a);\ng.unlock();\nHERE;", ""),
        ("std::unique_lock g(a, std::defer_lock);\nHERE;", ""),
        ("std::unique_lock g(a);\npass(std::move(g));\nHERE;", "a?"),
        ("account->lock_shared();\nHERE;", "*account"),
    ],
)
def test_what_the_source_shows_to_be_held(body, expected):
    assert held(body) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("pthread_cond_wait(&(pool->work), &pool->lock);", "pool->work"),
        ("let guard = self.seats[i].lock().unwrap();", "self.seats[i]"),
        ("a.lock(); b.lock();", ""),
    ],
)
def test_what_a_line_waits_for(source, expected):
    assert awaited_in(source) == expected


@given(st.lists(st.sampled_from([*"{}();:,\n'\"", "if ", "do ", "case ", "lock(", "a", "/*"])))
def test_broken_source_holds_only_what_it_locks(parts):
    lines = "".join(parts).split("\n")
    assert "lock(" in parts or not locking_at(lines, 1, len(lines)).held


@given(st.binary(max_size=200))
def test_a_damaged_index_has_no_landing_pad(data):
    data = b"\x01\x1b\x03\x3b" + data
    assert landing_pad(lambda at, size: data[max(at, 0) :][:size], 0, 100) is None
