"""Colours, glyphs and marks: how things look, whichever pane shows them."""
