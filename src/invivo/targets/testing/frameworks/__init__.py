"""One module for each test framework whose language has no runtime. `collector.py` lists them."""
