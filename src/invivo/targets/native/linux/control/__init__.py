"""Breakpoints, steps and writes. The supervisor does them; gdb only says where."""
