"""Instructions: how they are parsed, and what each one reads, writes and does."""
