"""ELF and DWARF, read by a gdb that never touches the process."""
