"""Where a side's rows come from."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl, unquote

from pydantic import Field, PrivateAttr, StrictBool, StrictFloat, StrictInt, StrictStr, model_validator

from dsdiff_ops.errors import without_secrets
from dsdiff_ops.model.read_options import ReadOptions

SELECTORS = ("table", "query", "path")
TEMPLATED = ("uri", "table", "path")
INTERVAL_PARAMS = ("data_interval_start", "data_interval_end", "logical_date", "ds")
TIMEOUT = 600.0
_DATABASES = {"postgres", "duckdb", "sqlite", "mysql", "clickhouse", "spark", "sc"}
_DATABASES |= {"snowflake", "bigquery", "databricks", "redshift", "trino"}
# Known for databases, so that they are refused by name and not looked for as files.
_OTHER_DATABASES = {"mssql", "sqlserver", "oracle", "db2", "hana", "teradata", "vertica", "exasol", "athena", "presto"}
_OTHER_DATABASES |= {"hive", "impala", "druid", "singlestoredb", "risingwave", "mongodb", "odbc", "jdbc"}
_ALIASES = {"postgresql": "postgres", "pyspark": "spark", "mariadb": "mysql", "clickhousedb": "clickhouse"}
_SECRET = re.compile("(?i)pass|pwd|token|secret|auth|key|credential")
_DATABASE_FILES = {".duckdb": "duckdb", ".sqlite": "sqlite", ".sqlite3": "sqlite"}
_NAMED_IN_URL = re.compile(r"(?<=[?&])(table|path)=([^&]+)&?")
# A password runs to the last @ before the options, whether or not its own signs were escaped.
_URL = re.compile(
    r"[\w+]+://(?:(?P<user>[^:/?]*)(?::(?P<password>(?:(?!\?\w+=).)*))?@)?(?P<place>[^?]*)(?:\?(?P<options>.*))?", re.S
)


class Stretch(NamedTuple):
    """The rows of a dated table from `start` up to `end`, in seconds since 1970."""

    column: str
    start: float
    end: float


class Source(ReadOptions):
    uri: str = Field("", repr=False)  # it can hold a password
    connection: str | None = None  # the Airflow connection to the database, or with the store's credentials
    table: str | None = Field(None, min_length=1)
    query: str | None = Field(None, min_length=1)
    params: dict[str, StrictBool | StrictInt | StrictFloat | StrictStr | datetime | date | None] = {}
    path: str | None = Field(None, min_length=1)  # files that Spark reads
    timeout: float = Field(TIMEOUT, gt=0, le=1_000_000)  # seconds, for each query to a database or to Spark

    _stretch: Stretch | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _from_uri(cls, value: Any) -> Any:
        """A database's URL can name the table itself, as ?table=orders."""
        fields = {"uri": value} if isinstance(value, str) else value
        uri = fields.get("uri") if isinstance(fields, dict) else None
        if not isinstance(uri, str) or not _is_database(uri) or not (named := _NAMED_IN_URL.search(uri)):
            return fields
        before, after = uri[: named.start()], uri[named.end() :]
        rest = before + after if after else before[:-1]
        return fields | dict.fromkeys(SELECTORS) | {"uri": rest, named[1]: unquote(named[2])}

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        chosen = [key for key in SELECTORS if getattr(self, key)]
        if len(chosen) > 1:
            raise ValueError("give only one of `table`, `query` and `path`.")
        if not self.uri and not (self.connection and chosen):
            raise ValueError("give a `uri`, or a `connection` with a `table` or a `query`.")
        if chosen and self.uri and "{{" not in self.uri and self.scheme in ("", "file", "s3", "s3a", "gs"):
            raise ValueError(f"`{chosen[0]}` is for a database or Spark, and the `uri` names files.")
        if (self.path or self.format == "orc") and not self.is_spark:
            raise ValueError("`path`, and the format orc, are for Spark. Set `uri` to spark://.")
        if self.query and re.search(r"\{\{\s*[a-z_][\w.]*\s*[}(|\[]", self.query):
            raise ValueError("a `query` is no template. Write :data_interval_start, :data_interval_end or :ds.")
        return self

    @property
    def needs_airflow(self) -> bool:
        return self.connection is not None or any("{{" in (getattr(self, key) or "") for key in TEMPLATED)

    @property
    def needs_interval(self) -> bool:
        unset = [name for name in INTERVAL_PARAMS if name not in self.params]
        return any(re.search(rf"(?<!:):{name}\b", self.query or "") for name in unset)

    @property
    def reads_a_range(self) -> bool:
        """Whether an interval without width would select no rows."""
        templates = " ".join(getattr(self, key) or "" for key in TEMPLATED)
        in_query = "data_interval_start" not in self.params and ":data_interval_start" in (self.query or "")
        return in_query or ("data_interval_start" in templates and "data_interval_end" in templates)

    @property
    def scheme(self) -> str:
        return _scheme(self.uri)

    @property
    def is_live(self) -> bool:
        """Whether a database or Spark holds the rows."""
        return self.scheme != "iceberg" and (bool(self.table or self.query or self.path) or _is_database(self.uri))

    @property
    def dialect(self) -> str | None:
        """sqlglot's name for the SQL of a database that is supported."""
        return {"sc": "spark"}.get(self.scheme, self.scheme) if self.scheme in _DATABASES else None

    @property
    def is_spark(self) -> bool:
        return self.scheme in ("spark", "sc")

    @property
    def database_file(self) -> str | None:
        """After three slashes, SQLAlchemy reads a relative path and Ibis an absolute one. Both are accepted."""
        if self.scheme not in ("duckdb", "sqlite"):
            return None
        _, is_url, path = self.uri.rpartition("://")
        is_relative = is_url and path.startswith("/") and not os.path.exists(path)
        return os.path.expanduser(path[1:] if is_relative else path)

    @property
    def address_and_options(self) -> tuple[str, dict[str, str]]:
        """A database's URL apart from its login and its options, so that no parser can quote a password."""
        url = _URL.fullmatch(self.uri)
        if url is None or self.database_file:
            return self.uri, {}
        login = {key: unquote(url[key]) for key in ("user", "password") if url[key]}
        return f"{self.scheme}://{url['place']}", login | dict(parse_qsl(url["options"] or ""))

    @property
    def secrets(self) -> list[str]:
        as_spark_has_them = dict(re.findall(r";([^;=]+)=([^;]+)", self.uri))
        return secrets_among(self.address_and_options[1]) + secrets_among(as_spark_has_them)

    @property
    def origin(self) -> str:
        """Safe to store and to show. A query goes by its hash, as it can quote the data."""
        if not self.is_live:
            return without_secrets(self.uri)
        parts = [without_secrets(self.address_and_options[0]) or f"connection {self.connection}"]
        parts += [f"{key} {value}" for key in ("table", "path") if (value := getattr(self, key))]
        parts += [f"query {hashlib.sha256(self.query.encode()).hexdigest()[:8]}"] if self.query else []
        return without_secrets(", ".join(parts))

    def during(self, start: datetime, end: datetime, moment: datetime) -> Self:
        """With the run's interval among its parameters."""
        values = start, end, moment, moment.date()
        return self.but(params=dict(zip(INTERVAL_PARAMS, values, strict=True)) | self.params)

    @property
    def stretch(self) -> Stretch | None:
        return self._stretch

    def only(self, stretch: Stretch | None) -> Self:
        part = self.model_copy()
        part._stretch = stretch
        return part

    def within(self, folder: Path) -> Self:
        """Anchor a relative path at the folder of the file that names it."""
        if self.path and "://" not in self.path:
            return self.but(path=str((folder / os.path.expanduser(self.path)).absolute()))
        if file := self.database_file:
            return self.model_copy(update={"uri": f"{self.scheme}:///{(folder / file).absolute()}"})
        if self.is_live or "://" in self.uri or self.uri.startswith("~"):
            return self
        return self.but(uri=str(folder / self.uri))


def secrets_among(options: Mapping[str, Any]) -> list[str]:
    """Also those inside another, as a service account's key is."""
    found = []
    for key, value in options.items():
        if isinstance(value, str) and _SECRET.search(key):
            found.append(value)
            with suppress(ValueError):
                value = json.loads(value)
        found += secrets_among(value) if isinstance(value, Mapping) else []
    return found


def _scheme(uri: str) -> str:
    """Without SQLAlchemy's +driver. A database that is a file is also known by its suffix."""
    scheme, is_url, _ = uri.partition("://")
    name = scheme.partition("+")[0].lower() if is_url else _DATABASE_FILES.get(Path(uri.partition("?")[0]).suffix, "")
    return _ALIASES.get(name, name.partition(":")[0])


def _is_database(uri: str) -> bool:
    return _scheme(uri) in _DATABASES | _OTHER_DATABASES
