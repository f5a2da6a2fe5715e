"""An S3-compatible bucket. Credentials come from the standard AWS chain, never from Cairn's config."""

from collections.abc import Iterator
from contextlib import contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from cairn.backups.destination import MAX_OBJECT_BYTES
from cairn.errors import StorageError

_CONFIG = Config(
    connect_timeout=5,
    read_timeout=30,
    retries={"mode": "standard", "total_max_attempts": 3},
    # Many compatible servers reject the checksums that AWS added in 2025. Cairn checks every object itself.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


class Bucket:
    """See `destination.Destination`. `url` is `s3://BUCKET[/PREFIX]`."""

    def __init__(self, url: str, *, endpoint: str = "", region: str = "", profile: str = "") -> None:
        self._url = url
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        with self._errors():
            session = boto3.Session(profile_name=profile or None, region_name=region or None)
            self._client = session.client("s3", endpoint_url=endpoint or None, config=_CONFIG)

    def get(self, key: str) -> bytes | None:
        with self._errors():
            try:
                body = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"]
            except self._client.exceptions.NoSuchKey:
                return None
            try:
                return bytes(body.read(MAX_OBJECT_BYTES))
            finally:
                body.close()

    def put(self, key: str, data: bytes) -> None:
        with self._errors():
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data)

    def delete(self, key: str) -> None:
        with self._errors():
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    def names(self, folder: str) -> list[str]:
        prefix, keys = self._prefix + folder, []
        with self._errors():
            paginator = self._client.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=self._bucket, Prefix=prefix, Delimiter="/"):
                keys += [item["Key"] for item in page.get("Contents", ())]
                keys += [item["Prefix"] for item in page.get("CommonPrefixes", ())]
        return [key.removeprefix(prefix).rstrip("/") for key in keys]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except NoCredentialsError:
            raise StorageError(
                f"there are no credentials for {self._url}",
                "set $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY, or name a `profile` in the destination",
            ) from None
        except (BotoCoreError, ClientError, ValueError) as error:
            raise StorageError(
                f"cannot use {self._url}: {error}", "check the bucket, the endpoint and your credentials"
            ) from error
