"""易语言: its libraries on disk, its IDE, and the 32-bit parts that are built on first use."""
