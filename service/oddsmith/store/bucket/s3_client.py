"""The one place where an S3 client is made, for a store and for a source alike."""

from datetime import timedelta
from typing import TYPE_CHECKING

from obstore.store import S3Store

from oddsmith.store.bucket.credentials import require_credentials

if TYPE_CHECKING:
    from obstore.store import ClientConfig, RetryConfig


def s3_client(url: str, retries: "RetryConfig", timeout: timedelta | None = None) -> S3Store:
    """Make a client, or raise OSError if no credentials are named. HTTP needs such an endpoint."""
    require_credentials()
    options: ClientConfig = {"allow_http": True}
    if timeout is not None:
        options["timeout"] = timeout
    return S3Store.from_url(url, client_options=options, retry_config=retries)
