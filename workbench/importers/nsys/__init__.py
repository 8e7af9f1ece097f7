"""Nsight Systems: its SQLite export, and the reports that `nsys` can export."""
