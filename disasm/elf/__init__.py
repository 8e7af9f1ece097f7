"""A cubin's ELF: its sections, attributes, functions and line tables, read with no disassembly."""
