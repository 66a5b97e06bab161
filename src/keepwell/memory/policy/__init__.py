"""What may be kept in memory, and what must always be recalled."""
