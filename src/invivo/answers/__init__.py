"""The results of tools, and the text that each becomes. Importing this registers them all."""

from invivo.answers import (
    control,
    events,
    memory,
    overview,
    probes,
    reports,
    server,
    symbols,
    values,
)

__all__ = [
    "control",
    "events",
    "memory",
    "overview",
    "probes",
    "reports",
    "server",
    "symbols",
    "values",
]
