"""The HTTP server, MCP and the Memory Lab."""
