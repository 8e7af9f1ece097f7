"""Capturing a launch, replaying it in a process of its own, and trying other code on it."""
