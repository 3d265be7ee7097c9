"""One module for each test framework whose language has no guest. `collector.py` lists them."""
