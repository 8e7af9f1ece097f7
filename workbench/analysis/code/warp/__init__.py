"""A function's control flow as a warp sees it, which the uniformity and reconvergence analyses both read."""
