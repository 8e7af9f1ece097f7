"""PTX: finding it in a cubin, and reading what it asks for."""
