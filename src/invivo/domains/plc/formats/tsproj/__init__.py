"""A TwinCAT solution, which links PLC projects to terminals, to axes and to each other."""
