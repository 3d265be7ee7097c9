"""The results of tools, and the text that each becomes. Importing this registers them all."""

from invivo.answers import events, memory, overview, reports, server, symbols, values

__all__ = ["events", "memory", "overview", "reports", "server", "symbols", "values"]
