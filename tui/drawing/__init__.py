"""The graph as cells: what is folded, where the boxes lie, and the wires between them. It knows no cursor."""
