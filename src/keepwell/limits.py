"""The fixed limits on input, in characters. The limits page states each of them."""

MESSAGE = 100_000
MEMORY = 2_000
# What a program keeps for itself: a marker, or a value in the store.
STATE = 50_000
# Levels of lists and objects in a tool's arguments.
ARGUMENT_DEPTH = 64
SCHEMA = 20_000
TOOL_RESULT = 20_000
# Two ids of four-byte characters still fit one PostgreSQL index entry.
IDENTIFIER = 256
