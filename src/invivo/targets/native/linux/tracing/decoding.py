"""Records become calls: their values, their callers' lines and their exceptions' names."""

import time
from contextlib import suppress
from typing import Any

from invivo.core.calls import Call, Caller, Ending
from invivo.core.errors import InvivoError
from invivo.core.text import decode
from invivo.core.values import Status, Value
from invivo.engines.frida.shared import How, Record
from invivo.targets.api.model import Frame
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.native.linux.control.traced_process import TracedProcess
from invivo.targets.native.linux.tracing.functions import Function, thrown_by
from invivo.targets.native.linux.tracing.trapping import ENDINGS

_MAX_REMEMBERED = 20_000
_MAX_CALL_SITES = 100


class Decoder:
    """Decodes records, under the runner's lock. It asks gdb once for each place and type."""

    def __init__(self, traced: TracedProcess, trace_log: TraceLog) -> None:
        self._traced = traced
        self._trace_log = trace_log
        self._callers: dict[int, Caller] = {}
        # The call sites that ignore a function's result. None once one has used it.
        self._not_using_results: dict[Function, set[int] | None] = {}
        self._types: dict[bytes, str] = {b"": "an exception", b"panic": "panic"}
        self._epoch = time.time() - time.monotonic()

    def forget_places(self) -> None:
        """Forget the callers, since another library can be loaded at their addresses."""
        self._callers.clear()
        self._not_using_results.clear()

    async def call(self, function: Function, record: Record) -> Call:
        plan, outcome = function.plan, ENDINGS[How(record.how)]
        has_returned = outcome is Ending.RETURNED
        pieces = record.pieces if has_returned else record.pieces[: plan.at_entry]
        result = plan.result(pieces) if plan.result and has_returned else None
        if result and plan.doubtful_register and not await self._has_result(function, record):
            note = "the optimiser may have removed it"
            result = Value(result.name, result.type, Status.OPTIMIZED_OUT, note=note)
        exception, message = "", b""
        if outcome is Ending.EXCEPTION:
            mangled, message = thrown_by(record.pieces[plan.at_entry :])
            exception = await self._type(mangled)
        caller = self._callers.get(record.caller) or await self._caller(record.caller)
        parent = (self, record.parent) if record.parent else None
        return Call(
            *self._trace_log.identify((self, record.id), parent),
            function.name,
            record.pid,
            record.thread,
            self._epoch + record.started_ns / 1e9,
            None if outcome is Ending.INCOMPLETE else (record.ended_ns - record.started_ns) / 1e9,
            outcome,
            tuple(each(pieces) for each in plan.arguments),
            result,
            exception,
            decode(message),
            caller,
            function.selector.meaning(outcome, result) if function.selector else "",
        )

    async def _has_result(self, function: Function, record: Record) -> bool:
        """Whether this caller or an earlier one used the result, which proves that it exists."""
        asked = self._not_using_results.setdefault(function, set())
        if asked is not None and record.caller not in asked and len(asked) < _MAX_CALL_SITES:
            asked.add(record.caller)
            call = {"returns_to": record.caller, "register": function.plan.doubtful_register}
            with suppress(InvivoError):
                if await self._ask("result_is_used", function=function.address, **call):
                    self._not_using_results[function] = None
        return self._not_using_results[function] is None

    async def _caller(self, address: int) -> Caller:
        found = [{"function": ""}]
        with suppress(InvivoError):
            found = await self._ask("callers", address=address)
        frames = [self._traced.place({"address": address - 1, **each}) for each in found]
        frame = next((each for each in frames if not each.library), frames[0])
        module = self._traced.reader.modules.at(address)
        if frame.library and module and module.is_users:
            # An optimiser has left the call with the line of a header's code beside it.
            frame = Frame(0, frames[-1].function, module=module.name)
        if len(self._callers) >= _MAX_REMEMBERED:
            self._callers.clear()
        self._callers[address] = Caller(frame.function or frame.module, frame.file, frame.line)
        return self._callers[address]

    async def _type(self, mangled: bytes) -> str:
        if mangled not in self._types and len(self._types) < _MAX_REMEMBERED:
            self._types[mangled] = decode(mangled)
            with suppress(InvivoError):
                self._types[mangled] = await self._ask("readable_type", mangled=decode(mangled))
        return self._types.get(mangled) or decode(mangled)

    async def _ask(self, operation: str, **arguments: object) -> Any:
        reader = self._traced.reader
        if not reader.is_ready:
            # The process may be gone already.
            await reader.refresh(modules=False)
        return await reader.ask(operation, **arguments)
