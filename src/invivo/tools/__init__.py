"""One thin module for each toolset."""
