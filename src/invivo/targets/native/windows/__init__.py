"""Windows programs: minidumps and PDBs on any system, and processes on Windows."""
