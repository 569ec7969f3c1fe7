"""Google Cloud Storage. Its library retries each request for up to two minutes."""

import functools
import gzip
import os
import tempfile
import threading
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, Any

from apache_beam.io.gcp import gcsio, gcsio_retry
from apache_beam.options.pipeline_options import PipelineOptions
from google.api_core.exceptions import GoogleAPIError, RequestRangeNotSatisfiable
from google.auth.exceptions import GoogleAuthError
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from requests.adapters import HTTPAdapter

from .client import CONNECTIONS, Client, ObjectInfo, content_type
from .location import in_parallel

UNPACKED_KEPT = 4  # unpacked objects that a process keeps on its disk


class GcsClient(Client):
    """Reads an object that has `Content-Encoding: gzip` as the file that was uploaded, as Google's own tools do."""

    failures = (GoogleAPIError, GoogleAuthError, DataCorruption, InvalidResponse, OSError, EOFError, zlib.error)

    def __init__(self, options: PipelineOptions) -> None:
        emulated = "STORAGE_EMULATOR_HOST" in os.environ  # Beam would spend half a minute looking for credentials
        self._io = gcsio.GcsIO(gcsio.create_storage_client(options, use_credentials=not emulated), options)
        self._retry = gcsio_retry.get_retry(options)
        self._unpacked = functools.lru_cache(UNPACKED_KEPT)(self._unpack)
        self._unpacking = threading.Lock()
        for adapter in self._io.client._http.adapters.values():
            if type(adapter) is HTTPAdapter:
                adapter.init_poolmanager(CONNECTIONS, 2 * CONNECTIONS)

    def status_of(self, failure: Exception) -> int | None:
        return getattr(failure, "code", None)

    def get(self, bucket: str, key: str, span: range | None) -> bytes:
        blob = self._io.client.bucket(bucket).blob(key)
        try:
            data = self._stored_bytes(blob, span)
        except RequestRangeNotSatisfiable:  # past the stored bytes, which may yet unpack to more
            blob.reload(retry=self._retry)
            data = b""
        if blob.content_encoding != "gzip":
            return data
        if span is None:
            return gzip.decompress(data)
        with self._unpacking:
            file = self._unpacked(bucket, key, blob.generation)
        return os.pread(file.fileno(), len(span), span.start)

    def put(self, bucket: str, key: str, file: IO[bytes], size: int) -> None:
        blob = self._io.client.bucket(bucket).blob(key, chunk_size=32 << 20)
        blob.upload_from_file(file, size=size, content_type=content_type(key), retry=self._retry)

    def head(self, bucket: str, key: str) -> ObjectInfo:
        blob = self._io.client.bucket(bucket).blob(key)
        blob.reload(retry=self._retry)
        return self._info(blob)

    def entries(self, bucket: str, prefix: str, deep: bool) -> Iterator[ObjectInfo]:
        listing = self._io.client.list_blobs(bucket, prefix=prefix, delimiter=None if deep else "/", retry=self._retry)
        for page in listing.pages:
            yield from in_parallel(self._info, list(page))
        yield from (ObjectInfo(folder, 0, "") for folder in listing.prefixes)

    def copy(self, bucket: str, key: str, to_bucket: str, to_key: str) -> None:
        self._io.copy(f"gs://{bucket}/{key}", f"gs://{to_bucket}/{to_key}")

    def delete(self, bucket: str, keys: Sequence[str]) -> None:
        for url, status in self._io.delete_batch([f"gs://{bucket}/{key}" for key in keys]):
            if status:
                raise OSError(f"deleting {url} gave HTTP status {status}")

    def _stored_bytes(self, blob: Any, span: range | None) -> bytes:
        bounds = {"start": span.start, "end": span.stop - 1, "checksum": None} if span else {}
        return bytes(blob.download_as_bytes(raw_download=True, single_shot_download=True, retry=self._retry, **bounds))

    def _info(self, blob: Any) -> ObjectInfo:
        name, size, version = blob.name, blob.size, str(blob.generation)
        if blob.content_encoding == "gzip" and size:  # gzip's last four bytes are the unpacked size
            size = int.from_bytes(self._stored_bytes(blob, range(max(0, size - 4), size)), "little")
        return ObjectInfo(name, size, version)

    def _unpack(self, bucket: str, key: str, _generation: object) -> IO[bytes]:
        left, file = self.head(bucket, key).size, tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        with tempfile.TemporaryFile() as packed:
            self._io.client.bucket(bucket).blob(key).download_to_file(packed, raw_download=True, retry=self._retry)
            packed.seek(0)
            with gzip.open(packed) as unpacked:
                while left >= 0 and (data := unpacked.read(1 << 20)):
                    left -= file.write(data)
        if left:
            raise OSError("its gzip encoding is in several parts or holds over 4 GiB; upload it without an encoding")
        return file
