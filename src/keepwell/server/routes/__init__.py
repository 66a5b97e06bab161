"""The HTTP routes, one file a resource or protocol."""
