"""Which exceptions are hits of a `throws` probe. Each is one at most, wherever it goes."""

from __future__ import annotations

import builtins
import opcode
import sys
from types import FrameType, TracebackType

from . import frames, objects, threads

_NOT_ERRORS = (StopIteration, StopAsyncIteration, GeneratorExit)
_RAISE = opcode.opmap["RAISE_VARARGS"]
_MAX_REMEMBERED = 4096


class Throws:
    """Follows exceptions of one type as they go up. `passed_over` counts those that are no hit."""

    def __init__(self, wanted: str) -> None:
        self._wanted = wanted
        self._is_common = wanted == "*" or hasattr(builtins, wanted)
        self.passed_over = 0
        # Whether each recent exception was a hit, by its id: holding it would keep its frames.
        self._counted: dict[int, bool] = {}

    def is_loaded(self) -> bool:
        kinds = [BaseException]
        for each in kinds:
            if self._wanted == "*" or _is_named(each, self._wanted):
                return True
            kinds += type.__subclasses__(each)
        return False

    def frame_of_hit(
        self, frame: FrameType, error: BaseException, below: TracebackType | None
    ) -> FrameType | None:
        """The user's frame that led to the exception, if this is the moment to count it."""
        if not _is_of_type(error, self._wanted):
            return None
        was_counted = None if _is_new(frame, error, below) else self._counted.get(id(error))
        if was_counted:
            return None
        found, is_noise = _caller(frame)
        # With nothing of the user's on its stack, the main thread is that of a test runner or a
        # framework. Its own `KeyError`s would use up the probe's rows.
        if not (found or is_noise or (self._is_common and threads.is_main())):
            found = frame
        if was_counted is None and not (found or is_noise):
            self.passed_over += 1
        self._counted.pop(id(error), None)
        if found or not is_noise:
            self._counted[id(error)] = found is not None
        if was_counted is False and found:
            self.passed_over -= 1
        if len(self._counted) > _MAX_REMEMBERED:
            del self._counted[next(iter(self._counted))]
        return found


def _is_of_type(error: BaseException, wanted: str) -> bool:
    if wanted == "*":
        return not any(objects.is_a(error, each) for each in _NOT_ERRORS)
    return any(_is_named(each, wanted) for each in objects.bases(type(error)))


def _is_named(kind: type, wanted: str) -> bool:
    # `IOError` is `OSError` under another name, and `socket.timeout` is `TimeoutError`.
    package, _, name = wanted.rpartition(".")
    if kind is objects.loaded(package or "builtins", name):
        return True
    whole = f"..{objects.module_name(kind)}.{objects.class_name(kind)}"
    return whole.endswith(f".{name}") and f".{package}." in whole


def _caller(frame: FrameType) -> tuple[FrameType | None, bool]:
    """The user's innermost frame, or else whether an import or the agent has raised it."""
    each: FrameType | None = frame
    while each is not None:
        if frames.is_users(each):
            return each, False
        file = each.f_code.co_filename
        if file.startswith(("<frozen importlib", "<frozen zipimport")) or frames.is_ours(file):
            return None, True
        each = each.f_back
    return None, False


def _is_new(frame: FrameType, error: BaseException, below: TracebackType | None) -> bool:
    code, at = frame.f_code, frame.f_lasti
    deeper = []
    while below is not None:
        deeper.append((below.tb_frame.f_code, below.tb_lasti))
        # C code makes up frames with nothing in them.
        if (x := deeper[-1][0]).co_consts or x.co_names or x.co_varnames:
            break
        below = below.tb_next
    if below is None:
        return True
    if code.co_code[at] != _RAISE or sys.exc_info()[1] is error:
        return False
    # One instance is raised again and again from the same place, as a mock's `side_effect` is.
    while below is not None and not (below.tb_frame.f_code is code and below.tb_lasti == at):
        below = below.tb_next
    return below is not None
