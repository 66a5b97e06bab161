"""The tools that come with Keepwell and need no storage."""
