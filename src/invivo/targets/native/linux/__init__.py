"""C, C++ and Rust on Linux x86-64: processes, runs and core files."""
