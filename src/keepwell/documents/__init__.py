"""The shared documents that the assistant answers from."""
