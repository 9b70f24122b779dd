"""Public data sets, fetched once and kept in the cache folder."""

from dsie_torch.errors import InputError
from dsie_torch.io.files import cache_folder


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
