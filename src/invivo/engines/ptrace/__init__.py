"""Linux's ptrace. Standard library only, because the supervisor must start quickly."""
