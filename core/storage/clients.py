"""The few requests that augbeam makes of GCS and S3, on clients that Beam's options and credentials configure.

Beam's FileSystems builds a new client for each call and fetches 16 MiB for each seek, which reading by reference
cannot afford.
"""

import abc
import contextlib
import errno
import functools
import os
import threading
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions, S3Options
from apache_beam.options.value_provider import RuntimeValueProvider

from ..errors import JobError

CONNECTIONS = 32  # requests that one process has in flight


class ObjectInfo(NamedTuple):
    key: str
    size: int
    version: str


class Client(abc.ABC):
    """Safe to share among threads. `failures` are the errors of its library."""

    failures: tuple[type[Exception], ...]

    @abc.abstractmethod
    def status_of(self, failure: Exception) -> int | None: ...

    @abc.abstractmethod
    def get(self, bucket: str, key: str, span: range | None) -> bytes: ...

    @abc.abstractmethod
    def put(self, bucket: str, key: str, file: IO[bytes], size: int) -> None: ...

    @abc.abstractmethod
    def head(self, bucket: str, key: str) -> ObjectInfo: ...

    @abc.abstractmethod
    def entries(self, bucket: str, prefix: str) -> Iterator[ObjectInfo]: ...

    @abc.abstractmethod
    def copy(self, bucket: str, key: str, to_bucket: str, to_key: str) -> None: ...

    @abc.abstractmethod
    def delete(self, bucket: str, keys: Sequence[str]) -> None:
        """At most 100 keys. One that is not there is no error."""


class _Gcs(Client):
    def __init__(self, options: PipelineOptions) -> None:
        from apache_beam.io.gcp import gcsio, gcsio_retry
        from google.api_core.exceptions import GoogleAPIError
        from google.auth.exceptions import GoogleAuthError
        from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
        from requests.adapters import HTTPAdapter

        self.failures = (GoogleAPIError, GoogleAuthError, DataCorruption, InvalidResponse, OSError)
        emulated = "STORAGE_EMULATOR_HOST" in os.environ  # Beam would spend half a minute looking for credentials
        self._io = gcsio.GcsIO(gcsio.create_storage_client(options, use_credentials=not emulated), options)
        self._retry = gcsio_retry.get_retry(options)
        for adapter in self._io.client._http.adapters.values():
            if type(adapter) is HTTPAdapter:
                adapter.init_poolmanager(CONNECTIONS, 2 * CONNECTIONS)

    def status_of(self, failure: Exception) -> int | None:
        return getattr(failure, "code", None)

    def get(self, bucket: str, key: str, span: range | None) -> bytes:
        bounds = {"start": span.start, "end": span.stop - 1, "checksum": None} if span else {}
        blob = self._io.client.bucket(bucket).blob(key)
        return bytes(blob.download_as_bytes(raw_download=True, single_shot_download=True, retry=self._retry, **bounds))

    def put(self, bucket: str, key: str, file: IO[bytes], size: int) -> None:
        blob = self._io.client.bucket(bucket).blob(key, chunk_size=32 << 20)
        blob.upload_from_file(file, size=size, content_type=_content_type(key), retry=self._retry)

    def head(self, bucket: str, key: str) -> ObjectInfo:
        blob = self._io.client.bucket(bucket).blob(key)
        blob.reload(retry=self._retry)
        return ObjectInfo(key, blob.size, str(blob.generation))

    def entries(self, bucket: str, prefix: str) -> Iterator[ObjectInfo]:
        for blob in self._io.client.list_blobs(bucket, prefix=prefix, retry=self._retry):
            yield ObjectInfo(blob.name, blob.size, str(blob.generation))

    def copy(self, bucket: str, key: str, to_bucket: str, to_key: str) -> None:
        self._io.copy(f"gs://{bucket}/{key}", f"gs://{to_bucket}/{to_key}")

    def delete(self, bucket: str, keys: Sequence[str]) -> None:
        for url, status in self._io.delete_batch([f"gs://{bucket}/{key}" for key in keys]):
            if status:
                raise OSError(f"deleting {url} gave HTTP status {status}")


class _S3(Client):
    def __init__(self, options: PipelineOptions) -> None:
        try:
            import boto3
        except ImportError:
            raise JobError("s3:// paths need boto3. Install augbeam with its s3 extra, or: pip install boto3") from None
        from apache_beam.io.aws.clients.client_options import get_client_kwargs
        from boto3.exceptions import Boto3Error
        from boto3.s3.transfer import TransferConfig
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError

        self.failures = (Boto3Error, BotoCoreError, ClientError)
        config = Config(max_pool_connections=2 * CONNECTIONS, retries={"mode": "standard"})
        self._s3 = boto3.session.Session().client("s3", config=config, **get_client_kwargs(options, S3Options))
        self._uploads = TransferConfig(max_concurrency=4)
        self._copies = TransferConfig(
            multipart_threshold=5 << 30, multipart_chunksize=1 << 30
        )  # S3's limit for one copy

    def status_of(self, failure: Exception) -> int | None:
        response = getattr(failure, "response", None) or {}
        status: int | None = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return status

    def get(self, bucket: str, key: str, span: range | None) -> bytes:
        from botocore.exceptions import IncompleteReadError, ReadTimeoutError, ResponseStreamingError

        bounds = {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else {}
        attempts = 3  # boto retries a request, but not a body that breaks off
        while True:
            body = self._s3.get_object(Bucket=bucket, Key=key, **bounds)["Body"]
            try:
                return bytes(body.read())
            except (IncompleteReadError, ReadTimeoutError, ResponseStreamingError):
                if not (attempts := attempts - 1):
                    raise

    def put(self, bucket: str, key: str, file: IO[bytes], size: int) -> None:
        self._s3.upload_fileobj(file, bucket, key, {"ContentType": _content_type(key)}, Config=self._uploads)

    def head(self, bucket: str, key: str) -> ObjectInfo:
        found = self._s3.head_object(Bucket=bucket, Key=key)
        return ObjectInfo(key, found["ContentLength"], self._version(found))

    def entries(self, bucket: str, prefix: str) -> Iterator[ObjectInfo]:
        for page in self._s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
            yield from (
                ObjectInfo(found["Key"], found["Size"], self._version(found)) for found in page.get("Contents", ())
            )

    def copy(self, bucket: str, key: str, to_bucket: str, to_key: str) -> None:
        self._s3.copy({"Bucket": bucket, "Key": key}, to_bucket, to_key, Config=self._copies)

    def delete(self, bucket: str, keys: Sequence[str]) -> None:
        reply = self._s3.delete_objects(Bucket=bucket, Delete={"Objects": [{"Key": key} for key in keys]})
        for error in reply.get("Errors", ()):
            raise OSError(f"deleting s3://{bucket}/{error['Key']} failed: {error['Message']}")

    @staticmethod
    def _version(found: dict[str, Any]) -> str:
        return f"{found['ETag']}@{int(found['LastModified'].timestamp())}"


def _content_type(key: str) -> str:
    """A browser shows the report only if it is marked as HTML."""
    return "text/html" if key.endswith(".html") else "application/octet-stream"


_CLIENTS = {"gs": _Gcs, "s3": _S3}
_connecting = threading.Lock()


@functools.lru_cache(maxsize=4)
def _connect(scheme: str, options: PipelineOptions | None) -> Client:
    return _CLIENTS[scheme](options or PipelineOptions([], **RuntimeValueProvider.runtime_options or {}))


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
