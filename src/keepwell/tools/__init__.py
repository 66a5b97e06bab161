"""Built-in tools, and the checks on users' own."""
