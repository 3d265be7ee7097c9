"""PLC projects, their IDEs and their controllers."""
