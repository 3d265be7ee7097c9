"""What the language runtimes share."""
