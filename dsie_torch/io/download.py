"""Public data sets, fetched once and kept in the cache."""

import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from dsie_torch.cache_folder import cache_folder
from dsie_torch.errors import InputError, require
from dsie_torch.io.cache import cached_folder


def _fetch(url: str, file: Path) -> None:
    import pooch

    try:
        pooch.HTTPDownloader(progressbar=True, timeout=60)(url, str(file), None)
    except OSError as error:
        raise InputError(f"{url} cannot be downloaded: {error}") from error
    with file.open("rb") as stream:
        start = stream.read(1000).strip()
    is_page = re.match(rb"(?i)\W*<(!doctype html|html|head|body|(\?xml[^>]*>\s*<)?error)", start)
    require(start and not is_page, f"{url} gave a web page or nothing, not the data")


def local_copy(source: str) -> str:
    """`source` itself, unless it is a URL."""
    if not source.startswith(("http://", "https://")):
        return source
    name = re.sub(r"[^\w.-]", "_", urlsplit(source).path.rpartition("/")[2]).lstrip(".") or "data"
    entry = cache_folder() / "downloads" / hashlib.sha256(source.encode()).hexdigest()[:24]
    return str(cached_folder(entry, lambda draft: _fetch(source, draft / name)) / name)


@contextmanager
def forgetting_bad_downloads() -> Iterator[None]:
    """A download that a reader refuses leaves the cache, so that the next run fetches it anew."""
    try:
        yield
    except InputError as error:
        for entry in (cache_folder() / "downloads").glob("*/"):
            if str(entry) in str(error):
                shutil.rmtree(entry, ignore_errors=True)
        raise
