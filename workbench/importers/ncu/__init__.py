"""Nsight Compute's reports and CSV."""
