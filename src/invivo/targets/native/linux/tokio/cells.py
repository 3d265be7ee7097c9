"""tokio's own record of a task, which it calls a cell, and the lists of them that runtimes own."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from invivo.formats.rust_types import Type
from invivo.targets.native.linux.tokio.objects import (
    Object,
    Search,
    UnknownLayoutError,
    UnreadableError,
)

# The bits of a task's state. Debug information has no constants, and these have never changed.
RUNNING, COMPLETE, NOTIFIED, JOIN_INTEREST = 1, 2, 4, 8
MAX_TASKS = 50_000

_OWNERS = ("tokio::runtime::task::list::OwnedTasks", "tokio::runtime::task::list::LocalOwnedTasks")
_HEADER = "tokio::runtime::task::core::Header"
_LAZY_CONTEXT = re.compile(r"<tokio::(?:runtime::(?:context|handle)|task::local)::\w+>+$")
_LONGEST_MESSAGE = 2000


class Cell(NamedTuple):
    """A task. Its address is that of its header."""

    object: Object

    @property
    def state(self) -> int:
        return self.object["header"]["state"].number

    @property
    def id(self) -> int | None:
        """Old versions give tasks no ids."""
        found = self.object["core"].get("task_id")
        return found.number if found else None

    @property
    def future(self) -> Object | None:
        return self._stage.content("Running")

    @property
    def future_type(self) -> Type:
        return self.object.type.arguments[0]

    @property
    def panic(self) -> str | None:
        """The message of the panic that ended it, for as long as nobody has taken its result."""
        if self.state & (COMPLETE | JOIN_INTEREST) != COMPLETE | JOIN_INTEREST:
            return None
        result = self._stage.content("Finished")
        error = result and result.content("Err")
        payload = error and error["repr"].content("Panic")
        return _message(payload["::Box"]) if payload else None

    def copied(self) -> "Cell":
        kind, address = self.object.type, self.object.address
        return Cell(Object(self.object.memory.with_copy(address, kind.size), kind, address))

    @property
    def _stage(self) -> Object:
        return self.object["core"]["::Stage"]


def _message(payload: Object) -> str:
    text = payload.concrete
    # The vtables of `panic!` are the standard library's, which has no types for them.
    size = payload.memory.number(payload["vtable"].number + 8)
    memory, address = payload.memory, payload["pointer"].number
    name = text.type.name if text else {16: "&str", 24: "alloc::string::String"}.get(size)
    if name == "&str":
        start, length = memory.number(address), memory.number(address + 8)
    elif name == "alloc::string::String" and (kind := payload.type.types.named(name, 0)):
        string = Object(memory, kind, address)
        start, length = string["*"].number, string["len"].number
    else:
        return ""
    return memory.read(start, min(length, _LONGEST_MESSAGE)).decode(errors="backslashreplace")


def _leads_to_a_runtime(kind: Type) -> bool:
    """A thread's other pointers can be stale. A thread-local that is not set yet has zeros."""
    if kind.is_union:
        return bool(_LAZY_CONTEXT.search(kind.name))
    shared = (
        "alloc::sync::ArcInner<tokio::",
        "alloc::rc::RcInner<tokio::",
        "alloc::rc::RcBox<tokio::",
    )
    return bool(kind.target and kind.target.name.startswith(shared))


class Cells:
    """Finds the tasks of one module. What it learns about their types is kept between looks."""

    def __init__(self) -> None:
        self._types: dict[int, Type] = {}
        self.owners = Search(
            lambda kind: kind.template in _OWNERS,
            _leads_to_a_runtime,
        )
        self._lists = Search(
            lambda kind: kind.template == "tokio::util::linked_list::LinkedList",
            lambda kind: kind.name.startswith("alloc::boxed::Box<["),
        )

    def at(self, header: Object) -> Cell:
        """The vtable has the function `poll<T, S>`, and the task is a `Cell<T, S>`."""
        vtable = header["vtable"].target
        if vtable.address not in self._types:
            types, poll = header.type.types, vtable["poll"].number - header.memory.bias
            if not (arguments := types.arguments_of_function(poll)):
                raise UnreadableError("the code of a task has no debug information")
            name = f"tokio::runtime::task::core::Cell<{', '.join(x.name for x in arguments)}>"
            if (kind := types.named(name, poll)) is None:
                raise UnknownLayoutError("there is no tokio::runtime::task::core::Cell")
            self._types[vtable.address] = kind
        return Cell(Object(header.memory, self._types[vtable.address], header.address))

    def of_handle(self, handle: Object) -> Cell | None:
        """The task of a `JoinHandle`."""
        raw = handle["raw"]
        task = raw.content() if raw.type.enum else raw
        return self.at(task.target) if task else None

    def owned_by(self, owner: Object) -> tuple[list[Cell], str]:
        """The tasks in an `OwnedTasks`, and why some are missing if any are."""
        cells: list[Cell] = []
        problem = ""
        if not self._lists.may_find_in(owner.type):
            raise UnknownLayoutError(f"{owner.type.template} has no `LinkedList`")
        for found in self._lists.find(owner):
            count = len(cells)
            # A task that ends during the walk takes its link with it.
            for _attempt in range(3):
                del cells[count:]
                try:
                    for cell in self._linked(found.object):
                        if len(cells) == MAX_TASKS:
                            return cells, f"a runtime has more than {MAX_TASKS:,}"
                        cells.append(cell)
                    break
                except UnreadableError as error:
                    failure = str(error)
            else:
                problem = failure
        return cells, problem

    def _linked(self, tasks: Object) -> Iterator[Cell]:
        link, seen = tasks["head"].content(), set()
        while link:
            if (header := link.target).type.template != _HEADER:
                raise UnknownLayoutError(f"a list of tasks holds {header.type.template}")
            if header.address in seen:
                raise UnreadableError("a list of tasks leads in a circle")
            seen.add(header.address)
            yield (cell := self.at(header))
            links = cell.object["trailer"].get("owned") or cell.object["header"]["owned"]
            link = links["next"].content()


def polled_id(context: Object) -> int | None:
    """The id of the task that a thread is polling, from its thread-local context."""
    with suppress(UnreadableError):
        if (current := context.get("current_task_id")) and (own := current["::Option"].content()):
            return own.number
    return None
