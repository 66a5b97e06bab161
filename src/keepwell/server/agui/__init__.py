"""Streaming over AG-UI."""
