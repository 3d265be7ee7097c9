"""What every tool shares. Nothing here knows a language or an engine."""
