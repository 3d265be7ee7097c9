"""What a run says of a runtime that has no debugger."""

import asyncio
from types import SimpleNamespace

from invivo.targets.api.control import Probe
from invivo.targets.api.platform import Program
from invivo.targets.api.runtime import Language
from invivo.targets.control.probe_table import ProbeTable
from invivo.targets.control.runtime_group import RuntimeGroup


def test_a_probe_in_a_runtime_without_probes_says_why_it_is_pending():
    language = Language("tcl", "Tcl", (".tcl",))
    table = ProbeTable([language])
    table.change(table.number([Probe("job.tcl:3"), Probe("ratio"), Probe("job.c:3")]))
    runtime = SimpleNamespace(language=language)
    group = RuntimeGroup([runtime], None, "/", table)
    group.on_attach(runtime, Program(7, "/usr/bin/tclsh", ("tclsh",), "/", {}, 0))
    assert [each.pending for each in asyncio.run(group.bound_probes([]))] == [
        "Tcl programs cannot have probes",
        "Tcl programs cannot have probes",
        "no process has run such code",
    ]
