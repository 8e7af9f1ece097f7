"""Keeping Python's garbage collector from holding up a key: a large function is a million objects."""

import gc

_FOR_LOADING = gc.get_threshold()  # The command's own, which suits analysis: few passes, and long ones.
_FOR_KEYS = 1000, 50, 10


def before_loading() -> None:
    """Free what the functions before this one left."""
    if gc.get_freeze_count():
        gc.unfreeze()
        gc.collect()
    gc.set_threshold(*_FOR_LOADING)


def after_loading() -> None:
    """Leave all that is loaded out of every pass, and keep the passes short."""
    gc.freeze()
    gc.set_threshold(*_FOR_KEYS)
