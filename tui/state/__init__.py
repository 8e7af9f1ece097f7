"""What the panes of one function share."""
