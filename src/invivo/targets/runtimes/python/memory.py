"""Reads from a Python process's memory what py-spy gives wrongly, or not at all."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from invivo.core.errors import InvivoError
from invivo.core.values import Limits, Value
from invivo.formats import cpython_stacks, pyspy_values
from invivo.formats.cpython_objects import BadObjectError, Memory, Objects, ReadMemory
from invivo.formats.linux import parse_maps
from invivo.targets.api.platform import Program

# A thread, a frame or a local in py-spy's form.
Data = dict[str, Any]

_LARGEST_MAPPING = 64 << 20


@contextmanager
def memory_of(pid: int) -> Iterator[Memory]:
    """Where the system or the rights do not allow it, every read fails."""
    with ExitStack() as exits:
        try:
            read = _open(pid, exits)
        except (OSError, InvivoError):
            read = _nothing
        yield Memory(read)


def _open(pid: int, exits: ExitStack) -> ReadMemory:
    if sys.platform == "win32":
        from invivo.engines.win32.process import Process

        return exits.enter_context(closing(Process(pid))).read
    descriptor = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    exits.callback(os.close, descriptor)

    def read(address: int, size: int) -> bytes:
        with suppress(OSError):
            return os.pread(descriptor, size, address)
        return b""

    return read


def _nothing(address: int, size: int) -> bytes:
    return b""


def values_of(memory: Memory, variables: Sequence[Data], limits: Limits) -> tuple[Value, ...]:
    """py-spy's text hides types and signs, and does not escape strings, so each is read again.

    A running thread may have freed the object since, and then only that text is right.
    """
    objects, found = objects_of(memory, variables), []
    for each in (x for x in variables if x["name"].isidentifier()):
        text = each["repr"] or ""
        value = objects.value(each["name"], each["addr"], limits) if objects else None
        is_current = value is not None and pyspy_values.agrees(value, text)
        found.append(value if value and is_current else pyspy_values.parse(each["name"], text))
    return tuple(found)


def objects_of(memory: Memory, variables: Sequence[Data]) -> Objects | None:
    for each in variables[:8]:
        with suppress(BadObjectError):
            return Objects(memory, each["addr"])
    return None


def find_free_threaded_runtime(program: Program, memory: Memory) -> int | None:
    """The address of its debug offsets, in the data of the program or of its `libpython`."""
    try:
        mappings = parse_maps(Path(f"/proc/{program.pid}/maps").read_bytes(), files_only=True)
    except OSError:
        return None
    for each in mappings:
        name, size = os.path.basename(each.path), each.end - each.start
        is_the_interpreters = name == program.name or name.startswith("libpython")
        if is_the_interpreters and "w" in each.permissions and size <= _LARGEST_MAPPING:
            with suppress(BadObjectError):
                data = memory.block(each.start, size)
                at = data.find(cpython_stacks.COOKIE)
                if at >= 0 and cpython_stacks.is_free_threaded(data[at : at + 24]):
                    return each.start + at
    return None


def free_threaded_stacks(memory: Memory, runtime: int, spied: Sequence[Data]) -> list[Data]:
    """The threads with their right lines, and the names and locals that py-spy has for them."""
    known, threads = {each["thread_id"]: each for each in spied}, []
    for stack in cpython_stacks.Runtime(memory, runtime).stacks():
        theirs = known.get(stack.thread_id, {})
        frames = [{**each._asdict(), "locals": None} for each in stack.frames]
        for ours, other in zip(reversed(frames), reversed(theirs.get("frames", ())), strict=False):
            if not stack.is_whole or any(ours[x] != other[x] for x in ("name", "filename")):
                break
            ours["locals"] = other["locals"]
        threads.append(
            {
                "thread_id": stack.thread_id,
                "os_thread_id": stack.native_id,
                "thread_name": theirs.get("thread_name"),
                "frames": frames,
                "partial": "" if stack.is_whole else "it is very deep, or changed as it was read",
            }
        )
    return threads
