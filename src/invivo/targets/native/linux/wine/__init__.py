"""A Windows program under Wine, read from Linux with its PDB."""
