"""Follows calls to their returns, by a breakpoint on each `RET` of the function.

A breakpoint at the return address would not do: the results have names only inside the function.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from invivo.core.expressions import RESULT
from invivo.core.values import Status, Value
from invivo.engines.dap.client import DapClient
from invivo.targets.api.model import Frame, Thread
from invivo.targets.runtimes.go import source
from invivo.targets.runtimes.go.expressions import operands, syntax
from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError
from invivo.targets.runtimes.go.expressions.evaluator import Evaluator
from invivo.targets.runtimes.go.expressions.operands import Operand, Path
from invivo.targets.runtimes.go.expressions.syntax import Node
from invivo.targets.runtimes.go.probes import registers
from invivo.targets.runtimes.go.reader import DelveReader
from invivo.targets.runtimes.go.values.scope import FrameScope
from invivo.targets.runtimes.go.values.variables import Shape, Variable

CLOSURE = re.compile(r".*\.func\d+(?:\.\d+)*")

_PAGE, _MAX_INSTRUCTIONS = 400, 100_000
_PADDING = "INT $0x3", "?"
_X86_JUMPS = 0xE9, 0xEB
_STACK = "runtime.curg.stack"


class Call(NamedTuple):
    """One call. `offset` is from the top of its goroutine's stack, so it stays when that moves."""

    goroutine: int
    offset: int


@dataclass
class Passed:
    """The parameters of a call that an expression needs at its return, as they were passed."""

    values: dict[Node, Operand] = field(default_factory=dict)
    # The type and the offset of each pointer into the goroutine's stack.
    on_the_stack: dict[Node, tuple[str, int]] = field(default_factory=dict)

    @classmethod
    async def read(cls, scope: FrameScope, names: set[str], trees: Iterable[Node]) -> "Passed":
        passed = cls()
        for tree in trees:
            await passed._add(scope, names, tree)
        return passed

    async def known(self, scope: FrameScope) -> dict[Node, Operand]:
        top = await scope.integer(f"{_STACK}.hi") if self.on_the_stack else 0
        moved = {x: _pointer(name, top + at) for x, (name, at) in self.on_the_stack.items()}
        return {**self.values, **moved}

    async def _add(self, scope: FrameScope, names: set[str], node: Node) -> None:
        root = node
        while isinstance(root, syntax.Selector | syntax.Index | syntax.Builtin):
            root = root.operand
        is_passed = isinstance(root, syntax.Name) and root.name in names
        if is_passed and syntax.Name(RESULT) not in syntax.walk(node):
            with suppress(EvaluationError):
                assert isinstance(root, syntax.Name)
                parameter = await scope.look_up(root.name)
                # What a pointer points to is read at the return.
                if parameter.type.startswith("*"):
                    await self._add_pointer(scope, root, parameter.type[1:])
                else:
                    self.values[node] = await Evaluator(scope).scalar(node)
                    return
        for each in syntax.operands(node):
            await self._add(scope, names, each)

    async def _add_pointer(self, scope: FrameScope, node: syntax.Name, pointee: str) -> None:
        address = await scope.integer(f"uintptr({node.name})")
        low, top = await scope.integer(f"{_STACK}.lo"), await scope.integer(f"{_STACK}.hi")
        if low <= address < top:
            self.on_the_stack[node] = pointee, address - top
        else:
            self.values[node] = _pointer(pointee, address)


class Returns:
    """Finds where functions return, and reads their results there."""

    def __init__(self, client: DapClient, reader: DelveReader) -> None:
        self._client = client
        self._reader = reader
        self._addresses: dict[str, list[str]] = {}

    def is_inlined(self, thread: Thread, frame: Frame) -> bool:
        return self._reader.is_inlined(thread.id, frame.index)

    def own_frame(self, thread: Thread) -> Frame:
        """The innermost frame that is not an inlined call."""
        return next(each for each in thread.frames if not self.is_inlined(thread, each))

    async def call_of(self, thread: int, frame: Frame) -> Call:
        return Call(thread, await self._reader.scope(thread, frame).integer("runtime.frameoff"))

    async def addresses(self, function: str, pc: str) -> list[str]:
        """Those of the `RET`s of the function that has `pc`."""
        if pc not in self._addresses:
            found, entry = await self._disassemble(function, pc)
            self._addresses[pc] = (await self._disassemble(function, entry))[0] if entry else found
        return self._addresses[pc]

    async def parameters(self, thread: int, frame: Frame) -> set[str]:
        """`frame` is at the start of its function."""
        listed, _is_optimised = await self._reader.locals(thread, frame)
        return {each.name for each in listed} - {*next(self._declared(frame), ())}

    async def result(self, thread: int, frame: Frame, start: Frame, with_paths: bool) -> Operand:
        """`frame` is at a `RET`, and `start` as early in the function as is known.

        `with_paths` lets pointers among the results be compared.
        """
        listed, is_optimised = await self._reader.locals(thread, frame)
        # A result that an inner variable hides is in parentheses, and comes first.
        variables = {each.name.strip("()"): each for each in reversed(listed)}
        unnamed = [each.name for each in listed if each.name.startswith("~r")]
        declared = list(self._declared(start))
        fitting = (each for each in declared if {*unnamed} <= {*each} <= variables.keys())
        if (names := next(fitting, unnamed or None)) is None:
            if is_optimised and declared:
                return Value(status=Status.OPTIMIZED_OUT)
            note = "only the function's source tells which of its variables are results"
            return Value(status=Status.UNREADABLE, note=note)
        own = [variables[each] for each in names]
        from_registers: list[Operand] = []
        if is_optimised or (with_paths and any(map(_lacks_a_path, own))):
            from_registers = await registers.results(self._reader.scope(thread, frame), own)
        results: Mapping[int, Operand] = dict(enumerate(from_registers))
        members = []
        for at, each in enumerate(own):
            if is_optimised:
                members.append((names[at], results.get(at, Value(status=Status.OPTIMIZED_OUT))))
            elif _lacks_a_path(each):
                members.append((names[at], results.get(at, each)))
            else:
                path = "" if each.name.startswith("(") else each.path
                members.append((names[at], dataclasses.replace(each, path=path)))
        return operands.results(members)

    def _declared(self, frame: Frame) -> Iterator[list[str]]:
        lines = () if frame.stale else self._reader.lines_of(frame.file)
        is_a_closure = bool(CLOSURE.fullmatch(frame.function))
        return source.result_names(lines, frame.line or 0, is_a_closure)

    async def _disassemble(self, function: str, pc: str) -> tuple[list[str], str]:
        """The `RET`s from `pc` on, and the function's entry if its end tells that.

        Delve does not say where a function ends. To run into the next only costs spare stops.
        """
        found: list[str] = []
        for _ in range(_MAX_INSTRUCTIONS // _PAGE):
            request = {"memoryReference": pc, "instructionCount": _PAGE}
            page = (await self._client.request("disassemble", **request))["instructions"]
            for each in page[:-1]:
                text, code = each["instruction"], bytes.fromhex(each.get("instructionBytes", ""))
                if text in _PADDING or not code:
                    return found, ""
                # After it has grown its stack, a function starts again.
                if text == f"JMP {function}(SB)":
                    after = int(each["address"], 16) + len(code)
                    entry = after + int.from_bytes(code[1:], "little", signed=True)
                    return found, hex(entry) if code[0] in _X86_JUMPS else ""
                if text.split()[:1] == ["RET"]:
                    found.append(each["address"])
            pc = page[-1]["address"]
        return found, ""


def _pointer(pointee: str, address: int) -> Path:
    return Path(f'(*"{pointee}")({address})')


def _lacks_a_path(result: Variable) -> bool:
    return not result.path and result.shape in (Shape.POINTER, Shape.INTERFACE, Shape.SLICE)
