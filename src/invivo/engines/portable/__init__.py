"""Starts and ends programs on any POSIX system, with no debugger."""
