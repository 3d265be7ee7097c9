"""Asks Delve which mutex an expression names in a frame."""

from contextlib import suppress

from invivo.targets.api.model import Frame, Thread
from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError
from invivo.targets.runtimes.go.goroutines.snapshot import Goroutine
from invivo.targets.runtimes.go.reader import DelveReader
from invivo.targets.runtimes.go.values.scope import FrameScope
from invivo.targets.runtimes.go.values.variables import Shape

_MUTEXES = "sync.Mutex", "sync.RWMutex", "sync.rlocker"
_EMBEDDED = "Mutex", "RWMutex", "Locker"
_DEEPEST = 3
_LOWEST_ADDRESS = 1 << 16


async def locate(
    reader: DelveReader, goroutine: Goroutine, index: int, mutex: str, root: int
) -> int | None:
    """Delve refuses an expression with a call in it, so no code runs."""
    call = goroutine.stack.calls[index]
    thread = await reader.thread({"id": goroutine.id}, index + 8)
    places = [(each.file, each.line) for each in goroutine.stack.calls[:index]]
    frame = same_frame(thread, call.file, call.line, places.count((call.file, call.line)))
    address = None
    with suppress(EvaluationError):
        if frame:
            scope = reader.unchecked_scope(reader.handle(thread.id, frame))
            name, dot, rest = mutex.partition(".")
            if root and (own := await scope.look_up(name)).problem and own.type.startswith("*"):
                # Optimised code has left it only in the closure that it has deferred.
                mutex = f'(*"{own.type[1:]}")({root}){dot}{rest}'
            address = await _address(scope, f"({mutex})", 0)
    # A pointer that is optimised out can read as nil.
    return address if address and address >= _LOWEST_ADDRESS else None


def same_frame(thread: Thread, file: str, line: int | None, earlier: int) -> Frame | None:
    """Delve's frame at a line, after `earlier` others. Its names and its count can differ."""
    found = [each for each in thread.frames if (each.file, each.line) == (file, line)]
    return found[earlier] if earlier < len(found) else None


async def _address(scope: FrameScope, path: str, depth: int) -> int | None:
    found = await scope.look_up(path)
    if found.problem or depth > _DEEPEST:
        return None
    if found.type in _MUTEXES:
        return await scope.integer(f"uintptr(&{path})")
    if found.type.removeprefix("*") in _MUTEXES:
        return await scope.integer(f"uintptr({path})")
    if found.shape is Shape.INTERFACE:
        return await _address(scope, f"{path}.(data)", depth + 1)
    for each in _EMBEDDED:
        with suppress(EvaluationError):
            return await _address(scope, f"{path}.{each}", depth + 1)
    return None
