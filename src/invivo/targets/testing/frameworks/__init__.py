"""One module for each test framework. `collector.py` lists them."""
