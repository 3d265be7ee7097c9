"""All that is inserted in one process: for probes, for a trace, and to follow its libraries."""

from collections.abc import Mapping, Sequence

from invivo.engines.ptrace.hit_filter import Rule
from invivo.targets.native.image import read_word
from invivo.targets.native.linux.control.traced_process import TracedProcess
from invivo.targets.native.linux.tracing.hooks import Hooks
from invivo.targets.native.linux.tracing.tracer import CallTracer
from invivo.targets.native.symbols.gdb.modules import Loaded

_STATE_IN_R_DEBUG = 24
_RT_DELETE = 2


class InsertedBreakpoints:
    """The supervisor has one set of breakpoints for a process, and this puts it together."""

    def __init__(self, traced: TracedProcess) -> None:
        self.traced = traced
        self.of_probes: Mapping[int, Sequence[Rule]] = {}
        self.follows_modules = False
        self.watches: Sequence[tuple[int, int]] = ()
        self.stops_at_writes = False
        self.tracer: CallTracer | None = None
        # Frida, with no hook left, until it can be unloaded.
        self.idle_hooks: list[Hooks] = []
        self.ever_inserted: set[int] = set()
        # The dynamic loader calls this empty function around each change to its libraries.
        self.loader: int | None = None
        self._loader_state = 0
        self._catch: tuple[list[Loaded], list[int]] = [], []

    @property
    def is_loading(self) -> bool:
        return bool(read_word(self.traced.process.read, self._loader_state, 4))

    @property
    def is_unloading(self) -> bool:
        return read_word(self.traced.process.read, self._loader_state, 4) == _RT_DELETE

    @property
    def catch(self) -> list[int]:
        """The function that each C++ handler calls first, if it is loaded."""
        modules = self.traced.reader.modules
        if self._catch[0] != modules.loaded:
            address = modules.address_of(b"__cxa_begin_catch")
            self._catch = list(modules.loaded), [address] if address else []
        return self._catch[1]

    def update_modules(self) -> None:
        self.traced.reader.update_modules()
        if self.loader:
            return
        for module in self.traced.reader.modules.loaded:
            is_loader = module.name.startswith(("ld-", "ld."))
            if is_loader and (r_debug := module.address_of(b"_r_debug")):
                self.loader = module.address_of(b"_dl_debug_state")
                self._loader_state = r_debug + _STATE_IN_R_DEBUG

    def blocked(self) -> set[int]:
        """Probes under a hook. A process's own tracer makes way, but a fork's hooks cannot move."""
        return set(filter(self.traced.hook_over, self.of_probes))

    async def insert(self) -> bool:
        """Returns False if the processor has no room for the watches."""
        others = set(self.tracer.breakpoints if self.tracer else ())
        if self.loader and (self.follows_modules or self.tracer):
            others.add(self.loader)
        wanted = {*self.of_probes, *others} - self.blocked()
        self.ever_inserted |= wanted
        rules = [
            (address, [*each, Rule()] if address in others else each)
            for address, each in self.of_probes.items()
        ]
        return await self.traced.supervisor.configure(
            self.traced.pid,
            breakpoints=list(wanted),
            rules=rules,
            watches=self.watches,
            stops_at_writes=self.stops_at_writes,
        )
