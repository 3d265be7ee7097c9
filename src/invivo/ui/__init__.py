"""User interfaces: snapshots and actions, then one package for each kind of desktop."""
