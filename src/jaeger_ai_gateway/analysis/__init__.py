"""Pure functions over traces: no I/O, no MCP."""
