"""易语言 (EPL): its projects, its support libraries and its IDE."""
