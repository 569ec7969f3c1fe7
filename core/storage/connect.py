"""From a URL to its store's client, of which each process has one."""

import contextlib
import errno
import functools
import importlib.util
import threading
from collections.abc import Iterator

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.options.value_provider import RuntimeValueProvider

from ..errors import JobError
from .client import Client

_connecting = threading.Lock()


@functools.lru_cache(maxsize=4)
def _connect(scheme: str, options: PipelineOptions | None) -> Client:
    options = options or PipelineOptions([], **RuntimeValueProvider.runtime_options or {})
    if scheme == "gs":
        from .gcs import GcsClient

        return GcsClient(options)
    if not importlib.util.find_spec("boto3"):
        raise JobError("s3:// paths need boto3. Install augbeam with its s3 extra, or: pip install boto3")
    from .s3 import S3Client

    return S3Client(options)


@contextlib.contextmanager
def request(url: str) -> Iterator[tuple[Client, str, str]]:
    """The client, bucket and key for a URL, with the client's failures raised as a local file's would be."""
    scheme, _, rest = url.partition("://")
    bucket, _, key = rest.partition("/")
    with _connecting:
        client = _connect(scheme, FileSystems._pipeline_options)
    try:
        yield client, bucket, key
    except client.failures as failure:
        status = client.status_of(failure)
        if status == 404:
            raise FileNotFoundError(errno.ENOENT, "No such object or bucket", url) from failure
        if status in (401, 403):
            raise PermissionError(
                errno.EACCES, "Access denied; check the credentials and their rights", url
            ) from failure
        if status == 416:
            raise EOFError(url) from failure
        raise OSError(errno.EIO, " ".join(str(failure).split()), url) from failure
