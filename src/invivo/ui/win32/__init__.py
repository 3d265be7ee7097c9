"""Windows programs, through the messages of their controls."""
