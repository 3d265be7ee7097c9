"""Probes in Go programs."""
