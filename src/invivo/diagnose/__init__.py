"""Diagnosis that works on every kind of target: runs, deadlocks, logs, watches and `verify`."""
