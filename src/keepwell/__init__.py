"""Keepwell: an assistant that remembers, really forgets, and never acts unapproved or twice."""
