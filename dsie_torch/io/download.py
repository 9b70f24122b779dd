"""Public data sets, fetched once and kept in the cache folder."""

from dsie_torch.cache_folder import cache_folder
from dsie_torch.errors import InputError


def local_copy(source: str) -> str:
    """`source` itself, unless it is a URL."""
    if not source.startswith(("http://", "https://")):
        return source
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=60)
    try:
        return pooch.retrieve(
            source, None, path=cache_folder() / "downloads", downloader=downloader
        )
    except OSError as error:
        raise InputError(f"{source} cannot be downloaded: {error}") from error
