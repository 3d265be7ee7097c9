"""What kind of thing a thread waits for, by the library's functions at the top of its stack."""

import re
from collections.abc import Iterable
from enum import Enum, auto

from invivo.targets.api.model import Frame, Thread

_MAX_LIBRARY_FRAMES = 32


class Primitive(Enum):
    """A way for threads to wait for each other."""

    MUTEX = auto()
    READ_LOCK = auto()
    WRITE_LOCK = auto()
    SPIN_LOCK = auto()
    STREAM = auto()  # The lock of a `FILE`.
    ONCE = auto()
    STATIC = auto()  # The initialiser of a function's static variable.
    JOIN = auto()
    SCOPE = auto()  # The end of Rust's scoped threads.
    FUTURE = auto()
    RECEIVE = auto()
    SEND = auto()
    CONDITION = auto()
    SEMAPHORE = auto()
    BARRIER = auto()
    LATCH = auto()
    ATOMIC = auto()
    PARK = auto()
    POOL = auto()  # A pool's worker that has nothing to do.


LOCKS = {Primitive.MUTEX, Primitive.READ_LOCK, Primitive.WRITE_LOCK, Primitive.SPIN_LOCK}
# Libraries build the others from these, so a function further out can say more.
_BASIC = {Primitive.CONDITION, Primitive.ATOMIC, Primitive.PARK, Primitive.SEMAPHORE}

_STD = r"std::(?:__\w+::)?"
_CHANNEL = r"(?:mpmc|mpsc|crossbeam_channel)::.*::"
_PATTERNS = {
    Primitive.MUTEX: (
        r"_*pthread_mutex_(?:cond_|timed|clock)?lock|_*mtx_(?:timed)?lock$"
        r"|(?:std|parking_lot)::.*Mutex::lock_(?:contended|slow)"
        rf"|{_STD}(?:recursive_)?timed_mutex::(?:try_)?lock"
    ),
    Primitive.READ_LOCK: (
        r"_*pthread_rwlock_(?:timed|clock)?rdlock|std::.*RwLock::read_contended"
        rf"|.*RawRwLock::lock_shared_slow|{_STD}\w*shared_\w*mutex\w*::(?:try_)?lock_shared"
    ),
    Primitive.WRITE_LOCK: (
        r"_*pthread_rwlock_(?:timed|clock)?wrlock|std::.*RwLock::write_contended"
        rf"|.*RawRwLock::lock_exclusive_slow|{_STD}\w*shared_\w*mutex\w*::(?:try_)?lock"
    ),
    Primitive.SPIN_LOCK: r"_*pthread_spin_lock$",
    Primitive.ONCE: rf"_*pthread_once|{_STD}_*call_once|std::.*Once::(?:call|wait)$",
    Primitive.STATIC: r"__cxa_guard_acquire",
    Primitive.JOIN: r"_*(?:pthread_(?:timed|clock)?join|thrd_join)",
    Primitive.SCOPE: r"std::thread::scoped::scope$",
    Primitive.FUTURE: rf"{_STD}(?:__atomic_futex_unsigned|__assoc_(?:sub_)?state::|future::)",
    Primitive.RECEIVE: rf"(?:std::sync::)?{_CHANNEL}recv",
    Primitive.SEND: rf"(?:std::sync::)?{_CHANNEL}send",
    Primitive.CONDITION: (
        r"_*(?:pthread_cond|cnd)_(?:timed|clock)?wait|(?:std|parking_lot)::.*Condvar::wait"
    ),
    Primitive.SEMAPHORE: rf"_*(?:new_)?sem_(?:timed|clock)?wait|{_STD}\w*_semaphore\w*::",
    Primitive.BARRIER: rf"_*pthread_barrier_wait|std::.*Barrier::wait|{_STD}\w*barrier\w*::",
    Primitive.LATCH: rf"{_STD}latch::",
    Primitive.ATOMIC: rf"{_STD}(?:__atomic_wait_address|__libcpp_atomic_wait)",
    Primitive.PARK: r"std::thread::.*park(?:_timeout)?$|parking_lot_core::.*park",
    Primitive.POOL: r"rayon_core::sleep::|gomp_(?:\w+_)?barrier_wait",
}
_ANY = re.compile("|".join(f"(?P<{each.name}>{text})" for each, text in _PATTERNS.items()))
_ARGUMENTS = re.compile(r"(?<=[\w:])(?:::)?<[^<>]*>|\[\w+\]|\([^()]*\)")


def primitive_of(function: str) -> Primitive | None:
    found = _ANY.match(_plain(function))
    return Primitive[found.lastgroup] if found and found.lastgroup else None


def primitive_among(functions: Iterable[str]) -> Primitive | None:
    """The functions are a library's, from the innermost on."""
    found = None
    for each in filter(None, map(primitive_of, functions)):
        if found is not None and found not in _BASIC:
            break
        found = each
    return found


def library_calls(thread: Thread) -> list[Frame]:
    """The frames above the user's. Without debug information, only their names tell those apart."""
    calls: list[Frame] = []
    has_begun = False
    for each in thread.frames[:_MAX_LIBRARY_FRAMES]:
        is_a_wait = primitive_of(each.function) is not None
        if not each.library and (each.file or (has_begun and not is_a_wait)):
            break
        has_begun |= is_a_wait
        calls.append(each)
    return calls


def _plain(function: str) -> str:
    """The path of a function, without its types and the prefix of glibc's inner names."""
    count = 1
    while count:
        function, count = _ARGUMENTS.subn("", function)
    return re.sub(r"^__GI_|::h[0-9a-f]{16}$|[<>]|^\w+ (?=std::)", "", function)
