"""The code that runs in gdb's Python: 3.9 or later, standard library only, JSON in and out.

It imports nothing else of invivo, and is loaded under another package name by `boot.py`.
"""
