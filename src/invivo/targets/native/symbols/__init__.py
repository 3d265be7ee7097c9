"""Debug information: places, stacks and values of a process or a dump."""
