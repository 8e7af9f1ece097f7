"""The building blocks of panes and screens. They know nothing of GPU code."""
