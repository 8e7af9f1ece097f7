"""When each warp of a launch was inside each region."""
