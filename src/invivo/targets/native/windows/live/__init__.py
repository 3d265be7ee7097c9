"""Processes, when invivo itself runs on Windows."""
