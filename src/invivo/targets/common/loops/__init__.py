"""Finds the loop that a busy thread is in, and which of its variables do not change.

It knows no runtime. `sampling` reads the thread a few times, `statements` finds the loops around
the frames that stay, and `judging` picks the one that does not end.
"""
