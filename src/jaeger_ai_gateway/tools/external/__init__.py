"""Allowlisted tools of other MCP servers."""
