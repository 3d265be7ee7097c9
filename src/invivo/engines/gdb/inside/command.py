"""The one MI command through which invivo asks everything."""

from __future__ import annotations

import base64
import json
from typing import Any, Callable

import gdb

from . import (
    calls,
    cleanups,
    conditions,
    evaluate,
    frame_pointers,
    frames,
    function_places,
    guards,
    line_places,
    locations,
    program,
    reach,
    result_use,
    returns,
    signatures,
    storage,
    symbols,
    tasks,
)
from .console import READS_XML, console
from .problems import Json, RefusedError

_OLDEST_GDB = 13

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "hello": lambda: (gdb.VERSION, READS_XML),
    "read_ahead": program.read_ahead,
    "open": program.open_program,
    "libraries": program.load_libraries,
    "sources": program.sources,
    "stack": frames.stack,
    "frame": lambda index: frames.describe(index, frames.frame_at(index)),
    "frame_needing_its_pointer": frame_pointers.frame_needing_its_pointer,
    "frames_from": frame_pointers.frames_from,
    "listing": frame_pointers.listing,
    "variables": evaluate.variables,
    "evaluate": evaluate.evaluate,
    "compile_condition": conditions.compile_condition,
    "address_of": evaluate.address_of,
    "null_member": evaluate.null_member,
    "instruction": frames.instruction,
    "held_guards": guards.held_guards,
    "locks_named": guards.locks_named,
    "statics": guards.statics,
    "frame_words": guards.frame_words,
    "called": guards.called,
    "dropped": cleanups.dropped,
    "name_object": reach.name_object,
    "find_object": reach.find_object,
    "blocked_on": tasks.blocked_on,
    "stack_variables": tasks.stack_variables,
    "task_variables": tasks.variables,
    "evaluate_in_task": tasks.evaluate,
    "locate": storage.locate,
    "returned_by": storage.returned_by,
    "line_places": line_places.line_places,
    "marked_line_places": line_places.marked_line_places,
    "function_places": function_places.function_places,
    "marked_entries": function_places.marked_entries,
    "function_locations": locations.function_locations,
    "unknown_names": locations.unknown_names,
    "call_in_progress": returns.call_in_progress,
    "evaluate_at_return": returns.evaluate_at_return,
    "begin_calling": calls.begin_calling,
    "go_on_calling": calls.go_on_calling,
    "position": locations.position,
    "thrown": locations.thrown,
    "readable_type": locations.readable_type,
    "signatures": signatures.describe,
    "callers": signatures.callers,
    "result_is_used": result_use.is_used,
    "query": frames.query,
    "symbol_table": symbols.symbol_table,
    "describe": symbols.describe,
    "symbol_at": symbols.symbol_at,
    "layout": symbols.layout,
    "find_types": symbols.find_types,
}


class _Command(gdb.MICommand):
    def invoke(self, arguments: list[str]) -> Json:
        request = json.loads(base64.b64decode(arguments[0][1:]))
        try:
            reply = {"result": _answer(**request)}
        except RefusedError as error:
            reply = {"refused": error.args}
        except Exception as error:
            reply = {"broken": f"{type(error).__name__}: {error}"}
        return {"reply": base64.b64encode(json.dumps(reply).encode()).decode()}


def _answer(operation: str, changed: list[str] | None = None, **arguments: Any) -> Any:
    if changed and "memory" in changed:
        console("maintenance flush dcache")
    if changed:
        frames.forget()
    return _OPERATIONS[operation](**arguments)


def install() -> None:
    if int("".join(filter(str.isdigit, gdb.VERSION.partition(".")[0]))) >= _OLDEST_GDB:
        _Command("-invivo")
