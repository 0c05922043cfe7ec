"""Dates that arrive as text. Each cell is read by itself, so one that is no date spoils no other."""

import re
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dsdiff_ops.errors import InputError
from dsdiff_ops.model.series import DAY
from dsdiff_ops.sources.numbers import is_missing_word
from dsdiff_ops.sources.types import TEXT, stored_type

_ISO = "%Y-%m-%d"
_DAY_FORMATS = [
    _ISO,
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%b-%d", "%Y %b %d", "%G-W%V-%u", "%d.%m.%Y", "%d.%m.%y", "%m.%d.%Y"),
    *(mark.join([*order, year]) for mark in "/-" for order in (("%d", "%m"), ("%m", "%d")) for year in ("%Y", "%y")),
    *(mark.join(["%d", "%b", year]) for mark in ("-", " ", "/", "") for year in ("%Y", "%y")),
    *("%b %d %Y", "%b-%d-%Y"),
    *("%Y-%m", "%Y/%m", "%YM%m", "%m/%Y", "%m-%Y", "%b-%y", "%b-%Y", "%b %Y", "%b%Y", "%Y %b", "%Y-%b"),
    *("%b%y", "%Y%b"),
]
# Spellings that strptime has no directive for.
_RESPELLINGS = [
    (re.compile(pattern, re.IGNORECASE), plain)
    for pattern, plain in {
        r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |,|(?<=\d)(st|nd|rd|th)\b": "",
        r"(?<=[a-z]{3})(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?(?![a-z])": "",
        r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$": r"\1",
        r"^(\d{4})[- ]?W(\d\d?)$": r"\1-W\2-1",
        r"^W(\d\d?)[- /](\d{4})$": r"\2-W\1-1",
        r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]$": r"\1-\2-\3",
        r"^([1-4])Q ?(?:20)?(\d\d)$": r"20\2Q\1",
        r"^FY ?(?:20)?(\d\d)[- ]?Q([1-4])$": r"20\1Q\2",
        r"^Q([1-4])[- /]?(\d{4})$": r"\2Q\1",
        r"^Q([1-4])[- ](\d\d)$": r"20\2Q\1",
    }.items()
]
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])", re.IGNORECASE)
_VERSION = re.compile(r"(\d\.\d\d?|\d\d\.\d)\.\d\d")
_SHAPE = r"(?i)\d[-/.]\d|\d{4}.?[QWM]\d|^(?:Q[1-4]|[1-4]Q|W\d|FY)|\d{8}T\d|\d[年년]|"
_SHAPE += "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_LONGEST = 100
_OF_THE_DAY = r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[AP]M)? ?"
_ZONE = r"(?P<zone>[A-Z]+/[A-Z_/]+|[A-Z]{1,4})?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
_ZONE_AGAIN = r"(?: [A-Z]{3,5}| \([\w ]+\))?"  # as Go and JavaScript name it after its offset
_MOMENT = rf"(?i)^(?P<day>.*?)(?:[T ,:]+{_OF_THE_DAY}{_ZONE}{_ZONE_AGAIN}(?P<year> \d{{4}})?)?$"
# Hours east of UTC. Any other abbreviation, such as IST, names several zones, and is read as none.
_ZONES = {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "BST": 1, "JST": 9, "EST": -5, "EDT": -4, "PST": -8, "PDT": -7}
# Where Unix (east and west of Greenwich), SAS, Excel and SQL Server begin to count, and the last day before 2100.
_PLACEHOLDERS = np.array(
    ["1970-01-01", "1969-12-31", "1960-01-01", "1900-01-01", "1899-12-31", "1899-12-30", "2099-12-31"], "datetime64[D]"
).astype(float)
_YEAR_1800, _YEAR_2100 = -5_364_662_400, 4_102_444_800
_FAR = 5 * 365  # days
_MANY_DAYS = 10
_PROBED_CELLS, _PROBED_DAYS = 500, 40
_REMEDY = "Set the read option `date_format`, for example '%d/%m/%Y'."


def is_placeholder(seconds: np.ndarray) -> np.ndarray:
    """What systems write for a date that is unknown, or has not come yet: a known day, or a lone turn of a year."""
    days = np.floor(seconds / DAY)
    is_known = np.isin(days, _PLACEHOLDERS) | (seconds < _YEAR_1800) | (seconds >= _YEAR_2100)
    distinct = pd.unique(days[~is_known & np.isfinite(days)])
    dates = pd.DatetimeIndex(distinct.astype("datetime64[D]"))
    is_turn = dates.is_year_start | dates.is_year_end
    if is_turn.all():
        return is_known
    is_far = (distinct < distinct[~is_turn].min() - _FAR) | (distinct > distinct[~is_turn].max() + _FAR)
    return is_known | np.isin(days, distinct[is_far])


@lru_cache(maxsize=100_000)
def read_day(text: str, spelling: str) -> np.datetime64:
    """By strptime, as pandas' own parser ends in 2262 and placeholders lie in 9999."""
    try:
        day = datetime.strptime(_respelled(text) if spelling in _DAY_FORMATS else text, spelling)
    except (ValueError, re.error):
        return np.datetime64("NaT", "us")
    if "%y" in spelling and day.year >= 2050:  # as Oracle reads two digits
        day = day.replace(year=day.year - 100)
    is_code = not ("%d" in spelling or 1900 <= day.year <= 2100)  # such as 4711-03
    return np.datetime64("NaT" if is_code else pd.Timestamp(day).to_datetime64(), "us")


@lru_cache(maxsize=1_000)
def _respelled(text: str) -> str:
    for pattern, plain in _RESPELLINGS:
        text = pattern.sub(plain, text)
    if quarter := _QUARTER.fullmatch(text):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2}"
    return "" if _VERSION.fullmatch(text) else text


def _days(text: pd.Series, spelling: str) -> np.ndarray:
    codes, distinct = pd.factorize(text)
    return np.array([*(read_day(one, spelling) for one in distinct), "NaT"], "datetime64[us]")[codes]


def _parts(text: pd.Series, pattern: str) -> pd.DataFrame:
    found = pa.table({"cell": pc.extract_regex(pa.array(text), pattern)}).flatten()
    parts = found.to_pandas(types_mapper=lambda _: TEXT).rename(columns=lambda name: name.removeprefix("cell."))
    return parts.set_axis(text.index)


def _number(parts: pd.DataFrame, name: str) -> pd.Series:
    return parts[name].str.replace(",", ".").replace("", "0").astype("float64[pyarrow]").astype(float)


def _seconds_of_day(parts: pd.DataFrame) -> pd.Series:
    hour, minute, second = (_number(parts, name) for name in ("hour", "minute", "second"))
    half = parts["half"].fillna("").str.upper()
    hour = hour.where(half == "", hour % 12 + 12 * (half == "PM").astype(float))
    return (3600 * hour + 60 * minute + second).where((hour <= 24) & (minute < 60) & (second < 61))


def hours_of_day(text: pd.Series) -> pd.Series:
    """NaN for a cell that is no time of day."""
    return _seconds_of_day(_parts(text, rf"(?i)^{_OF_THE_DAY.replace('[:.]', ':')}{_ZONE}$")) / 3600


def _hours_east(zones: pd.Series, days: np.ndarray) -> np.ndarray:
    """Of a region such as Europe/Berlin, at noon of that day."""
    hours = zones.map(_ZONES).to_numpy(float, na_value=0)
    for zone in zones[zones.str.contains("/")].unique():
        if region := next((one for one in available_timezones() if one.upper() == zone.upper()), None):
            noons = days[(rows := (zones == zone).to_numpy(bool))] + np.timedelta64(12, "h")
            local = pd.DatetimeIndex(noons).tz_localize("UTC").tz_convert(ZoneInfo(region)).tz_localize(None)
            hours[rows] = (local - noons).total_seconds() / 3600
    return hours


def read_as(text: pd.Series, spelling: str) -> pd.Series:
    """`spelling` is of the whole cell, or of its day, which any time of day may follow."""
    read = pd.Series(pd.NaT, text.index, "datetime64[us, UTC]")
    if spelling in (_ISO, "ISO8601") or spelling not in _DAY_FORMATS:
        whole = "ISO8601" if spelling == _ISO else spelling
        bare = text.str.removesuffix(" UTC") if whole == "ISO8601" else text
        read = pd.to_datetime(bare, format=whole, utc=True, errors="coerce").astype(read.dtype)
    if not (left := (read.isna() & text.notna()).to_numpy()).any():
        return read
    if spelling in _DAY_FORMATS:
        parts = _parts(text[left], _MOMENT)
        east = (_number(parts, "hours") + _number(parts, "minutes") / 60) * np.where(parts["sign"].isin(["-"]), -1, 1)
        days = _days(parts["day"] + parts["year"], spelling)
        seconds = _seconds_of_day(parts) - 3600 * (east + _hours_east(parts["zone"].fillna(""), days))
        moments = days + (1e6 * seconds.to_numpy()).round().astype("m8[us]")
    else:
        moments = _days(text[left], spelling)
    every = read.dt.tz_localize(None).to_numpy().copy()
    every[left] = moments
    return pd.Series(every, text.index).dt.tz_localize("UTC")


def _likely_formats(text: pd.Series) -> list[str]:
    probe = text.iloc[:: len(text) // _PROBED_CELLS + 1].drop_duplicates()
    probe = probe[(probe.str.len() <= _LONGEST) & probe.str.contains(_SHAPE)]
    if probe.empty:
        return []
    parts = _parts(probe, _MOMENT)
    days = (parts["day"] + parts["year"]).dropna().unique()[:_PROBED_DAYS]
    found = [one for one in _DAY_FORMATS if not all(np.isnat(read_day(day, one)) for day in days)]
    return found or [_ISO] * bool(probe.str.match(r"\d{8}T\d{4}|\d{4}-\d\d-\d\d[T ]\d\d$").any())


def readings(values: pd.Series, date_format: str | None = None) -> dict[str, pd.Series]:
    """By format, each reading under which most cells are dates, and no other reading does better."""
    text = values.astype(TEXT)
    text = text.mask(is_missing_word(text))
    formats = [date_format] if date_format else _likely_formats(text.dropna())
    found = {one: read_as(text, one) for one in formats}
    best = max((reading.count() for reading in found.values()), default=0)
    found = {one: own for one, own in found.items() if own.count() == best}
    if best > text.count() / 2:
        return found
    # Most cells may be one stand-in, such as 0000-00-00.
    return {one: own for one, own in found.items() if text[own.isna()].nunique() <= 2 < _MANY_DAYS < own.nunique()}


def shared_format(sides: list[pd.Series]) -> str | None:
    """The one format that a side settles and the others fit. One day's file cannot tell its day from its month."""
    found = [{*readings(cells)} for cells in sides if stored_type(cells) == "text"]
    shared = set.intersection(*found) if found else set()
    return shared.pop() if len(shared) == 1 and any(len(own) > 1 for own in found) else None


def looks_like_dates(text: pd.Series) -> bool:
    present = text.dropna()
    probe = present.iloc[:: len(present) // _PROBED_CELLS + 1].astype(TEXT)
    return bool(probe.str.contains(_SHAPE).any() and readings(probe))


def to_instants(values: pd.Series, place: str, date_format: str | None) -> pd.Series:
    """Read a column as UTC instants, or refuse where it mixes formats, or day and month cannot be told apart."""
    if stored_type(values) == "timestamp":
        return values
    first, *others = [*readings(values, date_format).values()] or [None]
    unread = values.dropna() if first is None else values[first.isna() & values.notna()]
    if first is None or (len(unread) > values.count() / 10 and looks_like_dates(unread)):
        raise InputError(f"{place} does not hold dates that can be read, such as {unread.iloc[0]!r}. {_REMEDY}")
    for other in others:
        if (differs := (other != first) & other.notna()).any():
            raise InputError(f"{place}: {values[differs].iloc[0]!r} could have the day or the month first. {_REMEDY}")
    return first


def to_seconds(instants: pd.Series) -> pd.Series:
    """Since 1970, also past the years that nanoseconds reach."""
    return (instants - pd.Timestamp(0, tz="UTC").as_unit("us")).dt.total_seconds()


def from_seconds(seconds: np.ndarray) -> pd.Series:
    return pd.Series((seconds * 1e6).round().astype("datetime64[us]")).dt.tz_localize("UTC")
