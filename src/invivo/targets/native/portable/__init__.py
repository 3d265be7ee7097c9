"""The port for any other POSIX system or processor. It has no debugger for machine code."""
