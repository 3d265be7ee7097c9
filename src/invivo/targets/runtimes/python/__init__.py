"""CPython 3.10 and later, in the user's own interpreter."""
