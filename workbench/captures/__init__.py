"""One launch, saved with its code and memory: what a capture holds, and its file."""
