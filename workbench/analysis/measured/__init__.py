"""Analyses that need a profile."""
