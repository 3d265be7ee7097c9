"""Reading, searching and editing documents: files, and pages inside project files."""
