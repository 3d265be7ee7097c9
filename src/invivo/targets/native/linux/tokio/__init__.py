"""The tasks of tokio, read from the memory and the debug information of a process."""
