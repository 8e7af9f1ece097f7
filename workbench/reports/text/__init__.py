"""Plain text, to be pasted or read by a program."""
