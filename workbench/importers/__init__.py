"""Readers of other tools' files. Each returns a `Profile`."""
