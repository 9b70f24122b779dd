"""Where the package keeps what it can make again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """For compiled kernels, downloads, corpus indexes and encoder states."""
    return Path(os.environ.get("DSIE_CACHE") or platformdirs.user_cache_dir("dsie_torch"))
