"""What a cell may have been before a spreadsheet, a locale or a keyboard changed how it is written."""

from tracekit.checks.text.characters import has_letters_in_another_form, in_normal_form
from tracekit.core.lazy_regex import lazy_regex

_START_OF_A_DATE_OR_DECIMAL = lazy_regex(r"-?[0-9]+[/.,-]")
_DATE = lazy_regex(
    r"([0-9]{1,4})[/.-] ?([0-9]{1,2}|[A-Za-z]{3})[/.-] ?([0-9]{1,4})(?: ([0-9]{1,2}:[0-9]{2})(:[0-9]{2})?)?"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_GROUPED_BY_A_DOT = lazy_regex(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_WITH_DECIMAL_COMMA = lazy_regex(r"-?[0-9]+,[0-9]{1,2}")


def other_spellings(cell: str) -> list[str]:
    """List the other texts that a cell may stand for. Most cells have none."""
    if cell.isascii() and not _START_OF_A_DATE_OR_DECIMAL.match(cell):
        return []
    if has_letters_in_another_form(cell):
        return [in_normal_form(cell)]
    if is_grouped_by_a_dot(cell):
        return [cell.replace(".", "")]
    if _WITH_DECIMAL_COMMA.fullmatch(cell):
        return [cell.replace(",", ".")]
    return [spelling for spelling in _iso_dates(cell) if spelling != cell]


def is_grouped_by_a_dot(cell: str) -> bool:
    """Say whether a cell's dot may separate thousands, as in 1.000."""
    return bool(_GROUPED_BY_A_DOT.fullmatch(cell))


def _iso_dates(cell: str) -> list[str]:
    """Write a date as in 2024-05-20, in each way that it can be read: 5/6/2024 may be in May or in June."""
    match = _DATE.fullmatch(cell)
    if not match:
        return []
    first, second, third, minutes, seconds = match.groups()
    if second.isalpha():
        if second.lower() not in _MONTHS:
            return []
        readings = [(third, str(_MONTHS.index(second.lower()) + 1), first)]
    elif len(first) == 4:
        readings = [(first, second, third)]
    else:
        readings = [(third, first, second), (third, second, first)]

    dates = []
    for year, month, day in readings:
        if 1 <= int(month) <= 12 and 1 <= int(day) <= 31:
            years = [f"20{year}", f"19{year}"] if len(year) == 2 else [year]
            dates += [f"{full_year}-{int(month):02}-{int(day):02}" for full_year in years if len(full_year) == 4]
    return [date + time for date in dict.fromkeys(dates) for time in _times(minutes, seconds)]


def _times(minutes: str | None, seconds: str | None) -> list[str]:
    """List what may have followed a date. Spreadsheets drop the seconds, and add midnight to a bare date."""
    if minutes is None:
        return [""]
    minutes = minutes.zfill(len("00:00"))
    time = minutes + (seconds or ":00")
    times = [f" {time}"] if seconds else [f" {time}", f" {minutes}"]
    return ["", *times] if time == "00:00:00" else times
