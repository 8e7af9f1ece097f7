"""The process that replays. Only it loads the driver, so a kernel that faults or hangs ends nothing else."""
