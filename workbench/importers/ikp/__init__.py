"""The files of IKP, the Intra-Kernel Profiler."""
