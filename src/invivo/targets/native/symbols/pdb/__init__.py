"""PE and PDB, read by invivo itself."""
