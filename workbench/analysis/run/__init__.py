"""The whole run: which kernels took its time, and whose they are."""
