"""Rust's tests: `cargo test`, rustdoc's, and a test binary that is run directly.

Stable Rust has no report for machines that leaves a run as it is: `--logfile` prints a warning
and shows in the tests' arguments, and JSON replaces the output. So the harness is started as
given, and the platform taps what it prints.
"""
