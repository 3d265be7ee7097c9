"""Collects the results of the test frameworks in a run."""
