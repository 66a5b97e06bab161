"""Memories into and out of files."""
