"""Builds the graph, runs turns, and does what crosses features."""
