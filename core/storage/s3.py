"""S3, and other stores that speak its protocol."""

import itertools
import random
import time
from collections.abc import Iterator, Sequence
from typing import IO, Any

import boto3
from apache_beam.io.aws.clients.client_options import get_client_kwargs
from apache_beam.options.pipeline_options import PipelineOptions, S3Options
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config

from .client import CONNECTIONS, Client, ObjectInfo, content_type

RETRY_SECONDS = 120.0
FIRST_PAUSE, LONGEST_PAUSE = 0.2, 10.0
_TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
_TRANSIENT_CODES = frozenset({"InternalError", "OperationAborted", "RequestTimeout", "ServiceUnavailable", "SlowDown"})


class S3Client(Client):
    failures = (Boto3Error, exceptions.BotoCoreError, exceptions.ClientError)

    def __init__(self, options: PipelineOptions) -> None:
        # boto's own retries are off: they end after a number of attempts, or when a quota for the client is spent.
        config = Config(max_pool_connections=2 * CONNECTIONS, retries={"total_max_attempts": 1})
        self._s3 = boto3.session.Session().client("s3", config=config, **get_client_kwargs(options, S3Options))
        self._s3.meta.events.register("needs-retry.s3", self._pause_before_retry)
        self._has_answered = False
        self._uploads = TransferConfig(max_concurrency=4)
        self._copies = TransferConfig(multipart_threshold=5 << 30, multipart_chunksize=1 << 30)  # one copy's limit

    def _pause_before_retry(
        self, response: Any, caught_exception: object, request_dict: Any, attempts: int, **_: object
    ) -> float | None:
        """boto asks this after each attempt at any request. None ends the attempts."""
        if response:
            self._has_answered = True
            http, reply = response
            errors = [reply.get("Error", {}), *reply.get("Errors", ())]  # a batch delete has one for each key
            retries = http.status_code in _TRANSIENT_STATUSES or any(e.get("Code") in _TRANSIENT_CODES for e in errors)
        else:  # an endpoint that has never answered is more likely misspelt than busy
            is_network = isinstance(caught_exception, exceptions.ConnectionError | exceptions.HTTPClientError)
            retries = is_network and (self._has_answered or attempts < 3)
        pauses: Iterator[float] = request_dict["context"].setdefault("augbeam_pauses", _pauses())
        return next(pauses, None) if retries else None

    def status_of(self, failure: Exception) -> int | None:
        response = getattr(failure, "response", None) or {}
        status: int | None = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return status

    def get(self, bucket: str, key: str, span: range | None) -> bytes:
        bounds = {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else {}
        pauses = _pauses()
        while True:
            body = self._s3.get_object(Bucket=bucket, Key=key, **bounds)["Body"]
            try:
                return bytes(body.read())
            except (exceptions.IncompleteReadError, exceptions.HTTPClientError):  # boto never retries a broken body
                if (pause := next(pauses, None)) is None:
                    raise
                time.sleep(pause)

    def put(self, bucket: str, key: str, file: IO[bytes], size: int) -> None:
        self._s3.upload_fileobj(file, bucket, key, {"ContentType": content_type(key)}, Config=self._uploads)

    def head(self, bucket: str, key: str) -> ObjectInfo:
        found = self._s3.head_object(Bucket=bucket, Key=key)
        return ObjectInfo(key, found["ContentLength"], self._version(found))

    def entries(self, bucket: str, prefix: str, deep: bool) -> Iterator[ObjectInfo]:
        depth = {} if deep else {"Delimiter": "/"}
        for page in self._s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix, **depth):
            yield from (ObjectInfo(one["Key"], one["Size"], self._version(one)) for one in page.get("Contents", ()))
            yield from (ObjectInfo(folder["Prefix"], 0, "") for folder in page.get("CommonPrefixes", ()))

    def copy(self, bucket: str, key: str, to_bucket: str, to_key: str) -> None:
        self._s3.copy({"Bucket": bucket, "Key": key}, to_bucket, to_key, Config=self._copies)

    def delete(self, bucket: str, keys: Sequence[str]) -> None:
        reply = self._s3.delete_objects(Bucket=bucket, Delete={"Objects": [{"Key": key} for key in keys]})
        for error in reply.get("Errors", ()):
            raise OSError(f"deleting s3://{bucket}/{error['Key']} failed: {error['Message']}")

    @staticmethod
    def _version(found: dict[str, Any]) -> str:
        return f"{found['ETag']}@{int(found['LastModified'].timestamp())}"


def _pauses() -> Iterator[float]:
    """Longer and longer, and random so that workers do not retry together. They end at a deadline."""
    deadline = time.monotonic() + RETRY_SECONDS
    for attempt in itertools.count():
        yield random.uniform(0.5, 1) * min(LONGEST_PAUSE, FIRST_PAUSE * 2**attempt)
        if time.monotonic() > deadline:
            return
