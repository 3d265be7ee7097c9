"""Machine code: running and controlling it, written once above one port for each system."""
