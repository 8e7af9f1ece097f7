"""A function's control flow: blocks, dominators, loops and subroutines."""
