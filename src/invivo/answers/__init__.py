"""The results of tools, and the text that each becomes. Importing this registers them all."""

from invivo.answers import (  # noqa: F401
    control,
    diagnostics,
    documents,
    events,
    overview,
    probes,
    reports,
    server,
    symbols,
    traces,
    ui,
    values,
    verdicts,
)
