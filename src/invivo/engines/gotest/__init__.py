"""Runs Go tests with machine-readable output, and prints what they would have printed."""
