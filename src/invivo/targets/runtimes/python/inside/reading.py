"""The requests that only read: stacks, variables and expressions."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import FrameType
from typing import TYPE_CHECKING, Any

from . import frames, interpreter, threads, values
from .objects import RefusedError, RequestError
from .stacks import Stack, locals_of, own_locals
from .threads import Thread
from .values import Limits

if TYPE_CHECKING:
    from .tasks.survey import Survey

Data = dict[str, Any]

_MAX_LISTED = 10_000
# With more tasks than this, the server says which of them get their variables.
_MAX_WITH_VALUES = 40


def reply_of(work: Callable[[], object]) -> Data:
    try:
        return {"result": work()}
    except RequestError as error:
        return {"error": error.data}
    except RefusedError as error:
        code = "not_found" if error.status == "unreadable" else "unsupported"
        return {"error": RequestError(code, error.note, "Check it with `evaluate`").data}
    except Exception as error:
        what = f"the agent in the program failed with {type(error).__name__}: {error}"
        return {"error": RequestError("engine_failed", what, "Call again, or `detach`").data}


class Reading:
    """Reads a program that runs. `Requests` adds what a stop changes."""

    def __init__(self, native_ids: dict[int, int] | None = None) -> None:
        self._native_ids = native_ids or {}
        self._without_values: dict[int, Stack] = {}

    def answer(self, request: str, arguments: Data) -> Data:
        return reply_of(lambda: getattr(self, request)(**arguments))

    def stacks(self, thread: int | None, depth: int, limits: Data | None, may_pause: bool) -> Data:
        """All threads, and the tasks or the one that is asked for."""
        found, notes = self._thread_stacks(), []
        tasks: list[Stack] = []
        if survey := _survey_of(found):
            survey.add_waits()
            tasks, notes = survey.listed(thread), survey.notes
        else:
            # Imported late, since a program that only has probes waits for the agent to load.
            from . import thread_waits

            thread_waits.add_waits(found, [])
        is_deferred = limits is not None and len(tasks) > _MAX_WITH_VALUES
        self._without_values = {each.id: each for each in tasks} if is_deferred else {}
        described = [_described(each, depth, limits) for each in found]
        described += (_described(each, depth, None if is_deferred else limits) for each in tasks)
        return {"threads": described, "notes": notes, "lacks_values": is_deferred}

    def task_frames(self, tasks: list[int], depth: int, limits: Data) -> list[Data]:
        """The frames of the latest `stacks` again, with variables. It then lets go of them."""
        stacks, self._without_values = self._without_values, {}
        return [_described(stacks[each], depth, limits) for each in tasks if each in stacks]

    def variables(self, thread: int | None, frame: int | None, limits: Data) -> Data:
        found, reading = self._frame(thread, frame)
        chosen = list(locals_of(found).items())[:_MAX_LISTED]
        return {**reading, "values": [values.render(*each, Limits(**limits)) for each in chosen]}

    def evaluate(
        self, trees: list[Data], thread: int | None, frame: int | None, limits: Data
    ) -> Data:
        found, reading = None, {"running": True}
        if (thread, frame) != (None, None):
            stack = self._find(thread)
            found, reading = self._frame_in(stack, frame)
            self._prepare_to_evaluate(stack)
        results, unknown = [], []
        for tree in trees:
            try:
                result = interpreter.evaluate(tree, found)
                results.append(values.render("", result, Limits(**limits)))
            except RefusedError as error:
                results.append(values.error_value(error))
                if error.is_unknown:
                    unknown.append(error.note)
        if found:
            # Evaluating has left a copy of the variables in the frame.
            locals_of(found)
        if len(unknown) == len(trees):
            hint = "Write module.name for a global of another module"
            if found is None:
                hint += "; a local needs `frame`"
            raise RequestError("not_found", "; ".join(dict.fromkeys(unknown)), hint)
        return {**reading, "values": results}

    # What a stop changes

    @property
    def _is_running(self) -> bool:
        return True

    def _is_parked(self, thread: Thread) -> bool:
        return False

    def _frames_of(self, thread: Thread) -> list[FrameType]:
        return frames.stack_from(sys._current_frames().get(thread.ident))

    def _default_frame(self, stack: Stack) -> int:
        return next((at for at, each in enumerate(stack.frames) if frames.is_users(each)), 0)

    def _prepare_to_evaluate(self, stack: Stack) -> None:
        """Nothing of a running thread's own state can be read."""

    # Finding

    def _stack(self, thread: Thread) -> Stack:
        return Stack(thread.native_id or 0, thread.name, self._frames_of(thread), thread.ident)

    def _thread_stacks(self) -> list[Stack]:
        known = threads.known(self._native_ids)
        found = list(map(self._stack, known))
        for stack, each in zip(found, known, strict=True):
            stack.details |= {"parked": self._is_parked(each), "is_main": each.is_main}
        return found

    def _thread(self, wanted: int | None) -> Thread:
        running = threads.known(self._native_ids)
        if found := next((each for each in running if wanted in (None, each.native_id)), None):
            return found
        raise _not_found(wanted, [each.native_id for each in running])

    def _find(self, wanted: int | None) -> Stack:
        """A thread or a task."""
        with suppress(RequestError):
            return self._stack(self._thread(wanted))
        found = self._thread_stacks()
        survey = _survey_of(found)
        known = {each.id: each for each in (*found, *(survey.tasks if survey else ()))}
        if wanted not in known:
            raise _not_found(wanted, list(known))
        return known[wanted]

    def _frame(self, thread_id: int | None, index: int | None) -> tuple[FrameType, Data]:
        return self._frame_in(self._find(thread_id), index)

    def _frame_in(self, stack: Stack, index: int | None) -> tuple[FrameType, Data]:
        index = self._default_frame(stack) if index is None else index
        if index >= len(stack.frames):
            what = f"{stack.kind} {stack.id} has no frame {index} here"
            raise RequestError("not_found", what, "`inspect` with that thread lists its frames")
        return stack.frames[index], {
            "running": self._is_running,
            "thread": stack.id,
            "frame": frames.describe(stack.frames[index], index, stack.lines[index]),
        }


def has_tasks() -> bool:
    return "asyncio.tasks" in sys.modules or "gevent.hub" in sys.modules


def _survey_of(found: list[Stack]) -> Survey | None:
    if not has_tasks():
        return None
    from .tasks.survey import Survey

    return Survey(found)


def _not_found(wanted: int | None, known: Sequence[int | None]) -> RequestError:
    listed = ", ".join(map(str, known[:20]))
    return RequestError("not_found", f"there is no thread {wanted}", f"Its threads: {listed}")


def _described(stack: Stack, depth: int, limits: Data | None) -> Data:
    places = list(zip(stack.frames[:depth], stack.lines, strict=False))
    described = frames.describe_all(places, None)
    for each in frames.with_values(described) if limits else ():
        frame = stack.frames[each["index"]]
        variables = frames.reported_variables(frame, own_locals(frame))
        each["variables"] = [values.render(*pair, Limits(**limits or {})) for pair in variables]
    return {
        "id": stack.id,
        "name": values.clean(stack.name),
        "kind": stack.kind,
        "frames": described,
        "goes_deeper": len(stack.frames) > depth,
        "wait": stack.wait,
        **stack.details,
    }
