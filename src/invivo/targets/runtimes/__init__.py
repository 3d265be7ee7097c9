"""One package for each language runtime."""
