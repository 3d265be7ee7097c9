"""The front ends: MCP, command line, Python API and monitor. Each calls the dispatcher."""
