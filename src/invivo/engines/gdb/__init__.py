"""gdb as a subprocess that knows debug information and never touches the target."""
