"""Where disassembly and compiled collectors are kept between runs."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """Return the cache folder, which may not exist yet and may be read-only."""
    if chosen := os.environ.get("IKP_WB_CACHE"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("ikp-wb")
