"""Reads Microsoft's program databases (PDBs). Each query touches only the blocks it needs."""
