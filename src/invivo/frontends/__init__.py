"""The ways in. Each goes through the dispatcher."""
