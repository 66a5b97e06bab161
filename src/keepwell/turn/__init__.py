"""One turn of the assistant. Start at runner.py."""
