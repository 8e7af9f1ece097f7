"""Running NVIDIA's tools and compilers, and keeping what they made."""
