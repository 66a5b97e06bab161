"""What a user said in passing, recalled word for word with no model call."""
