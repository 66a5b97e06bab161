"""Brings conversations and memories in from files, other assistants' exports among them."""
