"""Where a program's runtime keeps its structures. Delve tells it, so no version is assumed."""

import re
from contextlib import suppress
from dataclasses import dataclass

from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError
from invivo.targets.runtimes.go.values.scope import FrameScope

# Go 1.20, whose table of functions is the first that is read.
OLDEST = 20

_FIELDS = (
    "g.stack.lo g.stack.hi g._defer g.m g.sched.sp g.sched.pc g.syscallsp g.syscallpc "
    "g.atomicstatus g.goid g.waiting m.procid _defer.sp _defer.fn _defer.link "
    "sudog.next sudog.waitlink sudog.c hchan.elemtype hchan.sendq pollDesc.fd pollDesc.rd "
    "pollDesc.wd heapArena.spans mspan.startAddr mspan.elemsize"
)
_NEWER_FIELDS = "g.parentGoid hchan.timer timer.when"
_MODULE = "runtime.firstmoduledata"
_VERSION = re.compile(r"go1\.(\d+)")
# Delve takes the address of a field through any pointer but nil.
_BASE = 8


class UnknownRuntimeError(Exception):
    """The runtime's structures cannot be read. The text says why."""


@dataclass(frozen=True)
class Layout:
    """The offsets of fields such as `g.goid`, and the addresses of the runtime's variables."""

    minor: int  # 26 for Go 1.26.
    offsets: dict[str, int]
    goroutines: int  # The slice `allgs`.
    arenas: int  # Zero if they were not found.
    tables: range
    data: tuple[range, ...]  # The variables that can hold pointers.
    text: int
    function_data: int
    types: int


async def layout_of(scope: FrameScope) -> Layout:
    async def address(path: str) -> int:
        return await scope.integer(f"uintptr(&{path})")

    async def of_module(field: str) -> int:
        return await scope.integer(f"uintptr({_MODULE}.{field})")

    async def offset(field: str) -> int:
        record, _, path = field.partition(".")
        return await address(f'(*(*"runtime.{record}")({_BASE})).{path}') - _BASE

    try:
        version = (await scope.look_up("runtime.buildVersion")).text.strip('"')
        found = _VERSION.search(version)
        if not found or int(found[1]) < OLDEST:
            raise UnknownRuntimeError(f"the runtime of {version[:40]} is not known")
        offsets = {each: await offset(each) for each in _FIELDS.split()}
        for each in _NEWER_FIELDS.split():
            with suppress(EvaluationError):
                offsets[each] = await offset(each)
        size = await scope.integer(f"len({_MODULE}.pclntable)")
        end = await address(f"{_MODULE}.pclntable[0]") + size
        data = [range(await of_module(x), await of_module(f"e{x}")) for x in ("data", "bss")]
        return Layout(
            int(found[1]),
            offsets,
            await address("runtime.allgs"),
            await scope.integer("uintptr(runtime.mheap_.arenas[0])"),
            range(await of_module("pcHeader"), end),
            tuple(data),
            await of_module("text"),
            await of_module("gofunc"),
            await of_module("types"),
        )
    except EvaluationError as error:
        raise UnknownRuntimeError(f"this version of Go's runtime is not known ({error})") from None
