"""Dates as days since 1970, and times as days. The order of day and month is never guessed."""

import math
import re
from datetime import date

from hessnet.data.text import tidy

ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
ORDERS = tuple(ORDER_WORDS)

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
# 1:02.55 is minutes and seconds, and must not pass for 1:02:55.
_CLOCK = r"(\d{1,9})(?!:\d\d\.)[:.](\d\d)(?:[:.](\d\d(?:[.,]\d{1,9})?))? ?([ap]m)?"
_TIME = re.compile(rf"(?:(-?\d{{1,9}}) days?,? \+?|(-))?{_CLOCK}", re.ASCII)
_ISO_DURATION = re.compile(r"^(-?)PT(\d+)H(\d\d)M([\d.]+)S$")  # as an .ods file holds a day or more
_AFTER = rf"(?:(?:t|,? ){_CLOCK} ?(?:z|utc|gmt|([+-])(\d\d):?(\d\d)?)?)?"
_DATES = [
    re.compile(form + _AFTER, re.ASCII)
    for form in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<third>\d{4}|\d\d)",
        r"(?P<d>\d\d?)\.?[- /]?(?P<m>[a-z]{3,9})[.,]?[- /]?(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?),? (?P<y>\d{4})",
        r"(?P<y>(?:19|20)\d\d)[-/](?P<m>\d\d)",
        r"(?P<m>[a-z]{3,9}|\d\d)[- /](?P<y>(?:19|20)\d\d)",
    )
]
_EPOCH = date(1970, 1, 1).toordinal()


def days(cell: str, order: str) -> float:
    """NaN if the cell is no date. `order` counts only where the cell itself leaves it open."""
    text = tidy(cell).lower()
    if not (found := next(filter(None, (form.fullmatch(text) for form in _DATES)), None)):
        return math.nan
    parts = found.groupdict()
    if "first" in parts:
        parts = dict(zip(order, parts.values(), strict=True))
    year = int(parts["y"])
    if len(parts["y"]) <= 2:
        year += 1900 if year >= 69 else 2000  # as POSIX has it
    try:
        day = date(year, _MONTH.get(parts["m"]) or int(parts["m"]), int(parts.get("d", 1)))
    except ValueError:
        return math.nan
    *clock, sign, hours, minutes = found.groups()[-7:]
    offset = int(f"{sign}1") * (3600 * int(hours) + 60 * int(minutes or 0)) if sign else 0
    seconds = _seconds(*clock) - offset if clock[0] else 0
    return ((day.toordinal() - _EPOCH) * 86400 + seconds) / 86400


def orders(cell: str) -> set[str]:
    """Those in which the cell is a date. Only with dashes might a short year stand first."""
    short_year_first = "-" in cell[:4] or not needs_order(cell)
    return {o for o in ORDERS[: 2 + short_year_first] if not math.isnan(days(cell, o))}


def time_in_days(cell: str) -> float:
    """A time of day or a duration; NaN if the cell is neither. Two parts are hours and minutes."""
    cell = _ISO_DURATION.sub(r"\1\2:\3:\4", cell)
    if not (found := _TIME.fullmatch(tidy(cell).lower())) or not (":" in cell or found[5]):
        return math.nan
    whole_days, minus, *clock = found.groups()
    return int(whole_days or 0) + (-1 if minus else 1) * _seconds(*clock) / 86400


def _seconds(hours: str, minutes: str, seconds: str | None, half: str | None) -> float:
    hour = int(hours) % 12 + 12 * (half == "pm") if half else int(hours)
    second = float((seconds or "0").replace(",", "."))
    return 3600 * hour + 60 * int(minutes) + second if max(int(minutes), second) <= 60 else math.nan


def needs_order(cell: str) -> bool:
    """Whether the cell is written as 01/02/2024 is, in digits and without its year first."""
    return bool(_DATES[1].fullmatch(tidy(cell).lower()))
