"""The library that lets the programs of a run go untraced until they fail."""
