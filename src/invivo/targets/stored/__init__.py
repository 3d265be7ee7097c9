"""Stored reports as targets."""
