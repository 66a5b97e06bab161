"""Forgetting a fact, deleting a thread and erasing a user. Start at forget.py."""
