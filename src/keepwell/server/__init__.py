"""The assistant over HTTP and MCP, and the Memory Lab page."""
