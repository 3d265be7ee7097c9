"""Question a running program in one call."""

__version__ = "0.1.0"
