"""Conclusions that hold for every kind of target."""
