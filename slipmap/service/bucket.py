"""The store on S3. The endpoint and the keys come from boto3's own settings."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from slipmap.service.errors import UnavailableError
from slipmap.service.store import CHUNK_BYTES, Files, StoredFile
from slipmap_core.cache import Cache

_CLIENT = Config(
    signature_version="s3v4",
    connect_timeout=3,
    read_timeout=30,
    retries={"mode": "standard", "total_max_attempts": 2},
    max_pool_connections=50,
    # We keep our own SHA-256, and not every S3 server knows the newer checksums.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_TRANSFER = TransferConfig(max_concurrency=4)


class BucketStore:
    def __init__(self, url: str) -> None:
        self.bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self.root = f"{prefix.strip('/')}/".lstrip("/")
        self.client = boto3.Session().client("s3", config=_CLIENT)

    def prepare(self) -> None:
        with _reaching():
            try:
                self.client.head_bucket(Bucket=self.bucket)
            except ClientError as error:
                if error.response["Error"]["Code"] != "404":
                    raise
                self._create_bucket()

    def check(self) -> None:
        with _reaching():
            self.client.head_bucket(Bucket=self.bucket)

    def put(self, key: str, path: Path) -> None:
        with _reaching():
            self.client.upload_file(str(path), self.bucket, self.root + key, Config=_TRANSFER)

    def read(self, key: str, start: int, stop: int) -> Iterable[bytes]:
        if start == stop:
            return ()
        with _reaching():
            reply = self.client.get_object(
                Bucket=self.bucket, Key=self.root + key, Range=f"bytes={start}-{stop - 1}"
            )

        def chunks() -> Iterator[bytes]:
            with _reaching(), closing(reply["Body"]) as body:
                yield from body.iter_chunks(CHUNK_BYTES)

        return chunks()

    def folder(self, prefix: str, files: Files, cache: Cache) -> Path:
        def download(folder: Path) -> None:
            for name, stored in files.items():
                key, path = self.root + prefix + name, folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                with _reaching():
                    self.client.download_file(self.bucket, key, str(path), Config=_TRANSFER)
                if StoredFile.describe(path) != stored:
                    raise RuntimeError(f"{key} is not as it was stored; restore it from a backup")

        return cache.get(("stored", sorted(files.items())), download)

    def remove(self, prefix: str) -> None:
        bucket, prefix = self.bucket, self.root + prefix
        with _reaching():
            # A writer that was killed leaves parts, which no listing of objects shows.
            unfinished = self.client.list_multipart_uploads(Bucket=bucket, Prefix=prefix)
            for upload in unfinished.get("Uploads", ()):
                self.client.abort_multipart_upload(
                    Bucket=bucket, Key=upload["Key"], UploadId=upload["UploadId"]
                )
            listing = self.client.get_paginator("list_objects_v2")
            for page in listing.paginate(Bucket=bucket, Prefix=prefix):
                for found in page.get("Contents", ()):
                    self.client.delete_object(Bucket=bucket, Key=found["Key"])

    def _create_bucket(self) -> None:
        region = self.client.meta.region_name
        elsewhere = {"CreateBucketConfiguration": {"LocationConstraint": region}}
        try:
            self.client.create_bucket(
                Bucket=self.bucket,
                **({} if region in ("us-east-1", "aws-global") else elsewhere),  # type: ignore[arg-type]
            )
        except ClientError:
            self.client.head_bucket(Bucket=self.bucket)  # Another process may have made it first.


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        raise UnavailableError("store") from error
