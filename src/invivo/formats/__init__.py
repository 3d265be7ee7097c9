"""Parsers and writers of file and wire formats. They know nothing of targets."""
