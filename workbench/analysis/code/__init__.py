"""Analyses that need only the code. Some weigh their results by counts, where there are any."""
