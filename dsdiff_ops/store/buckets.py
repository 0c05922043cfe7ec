"""Tell an object store that is down from one that refuses, or that lacks the bucket."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import fsspec

from dsdiff_ops.errors import DsdiffError, InputError, describe, missing_extra

_LOGIN_ERRORS = {"NoCredentialsError", "PartialCredentialsError", "ProfileNotFound", "ParamValidationError"}


def is_s3(uri: str) -> bool:
    return uri.startswith(("s3://", "s3a://"))


def is_passing(error: BaseException) -> bool:
    """s3fs turns a server's 500 and 503 into these two numbers."""
    busy = getattr(error, "errno", None) in (errno.EBUSY, getattr(errno, "EREMOTEIO", errno.EIO))
    return busy or isinstance(error, ConnectionError | TimeoutError)


@contextmanager
def using_store(uri: str, credentials: Mapping[str, Any], label: str) -> Iterator[None]:
    """fsspec's `isfile` and `exists` answer no to any error, so the store is first asked in a way that raises."""
    if not is_s3(uri):
        yield
        return
    try:
        _probe(uri, credentials, label)
        yield
    except Exception as error:
        if isinstance(error, PermissionError) or type(error).__name__ in _LOGIN_ERRORS:
            raise InputError(f"{label} may not be used ({describe(error)}). Check the keys and the bucket.") from None
        if is_passing(error) or type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp")):
            raise DsdiffError(
                f"{label} could not be reached ({describe(error)}). Check the endpoint, and try again."
            ) from None
        raise


def object_store_options(fs: Any, path: str) -> dict[str, str]:
    """The endpoint and the login of an s3fs file system, as `deltalake` takes them. It then looks for no others."""
    import boto3

    given, endpoint = fs.client_kwargs, fs.s3.meta.endpoint_url
    region = fs.s3.meta.region_name
    with suppress(OSError):  # a request to another region is not sent on
        region = fs.call_s3("head_bucket", Bucket=path.partition("/")[0]).get("BucketRegion") or region
    options = {"aws_region": region if region and region != "aws-global" else "us-east-1"}
    if not endpoint.endswith(".amazonaws.com"):
        options |= {"aws_endpoint_url": endpoint, "aws_allow_http": str(endpoint.startswith("http:")).lower()}
    if fs.anon:
        return options | {"aws_skip_signature": "true"}
    names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    keys = {name: own or given.get(name) for name, own in zip(names, (fs.key, fs.secret, fs.token), strict=True)}
    if not (login := boto3.Session(**keys, profile_name=fs.kwargs.get("profile")).get_credentials()):
        raise PermissionError("no credentials were found")
    return options | {name: key for name, key in zip(names, login.get_frozen_credentials(), strict=False) if key}


def _probe(uri: str, credentials: Mapping[str, Any], label: str) -> None:
    try:
        fs, path = fsspec.core.url_to_fs(uri, **credentials)
    except ImportError:
        raise InputError(missing_extra(label, "s3")) from None
    bucket, _, key = path.partition("/")
    fs.invalidate_cache()
    try:
        fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=key.partition("*")[0], MaxKeys=1)
    except FileNotFoundError:
        raise InputError(f"{label}: the bucket {bucket!r} does not exist. Check its name and the endpoint.") from None
    except PermissionError:
        if not fs.isfile(path):  # one object can be read without the right to list
            raise
    except TypeError as error:
        raise InputError(f"{label} has an option that s3fs refuses ({error}). Correct the connection.") from None
