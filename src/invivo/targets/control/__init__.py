"""Runs, probes, stops and traces, for every language."""
