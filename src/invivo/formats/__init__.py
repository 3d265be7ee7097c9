"""Pure readers and writers: bytes and text to models."""
