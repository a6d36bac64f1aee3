"""Reads a CSV file of times and values, as a warehouse, a spreadsheet or an editor saves it."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, TypeVar

import charset_normalizer
from dateutil import parser

from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.problems import Location, Problem, suggest, warning
from airflow_dq_provider.model.values import EPOCH

_T = TypeVar("_T")
_Lines = dict[int, list[str]]
"""The cells of each row, by line number."""
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_USUAL_NAMES = {
    "time": ("timestamp", "measured_at", "measurement_time", "datetime", "date", "day", "time", "ts", "ds"),
    "value": ("value", "count", "row_count", "rows", "y"),
}
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_TIMESTAMP = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<date>\d{{8}}|\d{{4}}-\d\d|(?:(?:\d{{1,4}}(?:st|nd|rd|th)?|(?:{_MONTH})[a-z]*)[-/., ]+){{2}}\d{{1,4}})"
    r"(?:(?:t|,? | at )(?P<clock>(?P<hour>\d\d?):\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?:(?P<am_pm>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<offset_hours>[-+]\d\d?):?(?P<offset_minutes>\d\d)?)?)?"
)
_NULLS = ("", "null", "none", "nan", "na", "n/a", "#n/a", "-", "\\n")
_SAMPLE_ROWS = 50
_MAX_PROBLEMS = 20


class ReadOptions(NamedTuple):
    """The flags of ``backtest`` that say how to read an ambiguous file, such as one with the date 01/02/2024."""

    time_column: str | None = None
    value_column: str | None = None
    date_order: str | None = None
    decimal: str | None = None


class Row(NamedTuple):
    at: datetime
    value: Decimal | None
    line: int


def read_series(path: Path, zone: tzinfo, options: ReadOptions) -> tuple[list[Row], list[Problem]]:
    """Return the rows, oldest first and in UTC, and any warnings. A time without an offset is read in ``zone``."""
    file = str(path)
    delimiter, lines = _read_lines(path)
    header_line, body = _find_table(lines)
    header = lines.get(header_line, [])
    when, what, width = _find_columns(Location(file, header_line or min(body)), header, body, options)
    body = {line: cells + [""] * (width - len(cells)) for line, cells in body.items()}
    warnings = []
    while len(body) > 1 and _is_footer(body[max(body)], when):
        warnings.append(warning(Location(file, body.popitem()[0]), "skipped, because it looks like a total or a note."))

    orders = [options.date_order] if options.date_order else ["dmy", "mdy"]
    by_order = [[_parse_time(cells[when], order, zone) for cells in body.values()] for order in orders]
    times = _best_reading(file, body, when, by_order, "day first or month first. Pass --date-order dmy or mdy")
    by_mark = [[_parse_number(cells[what], mark) for cells in body.values()] for mark in options.decimal or ".,"]
    if delimiter in ", " and by_mark[0].count(None) <= by_mark[-1].count(None):
        del by_mark[1:]  # People who write decimal commas separate their columns with something else.
    values = _best_reading(file, body, what, by_mark, "a fraction or thousands. Pass --decimal . or --decimal ,")

    rows, errors, seen = [], [], set()
    for (line, cells), at, value in zip(body.items(), times, values, strict=True):
        if any(cells[width:]):
            error = f"has more than {width} cells. Put quotes around a value that holds '{delimiter}'."
        elif at is None:
            error = f"'{cells[when][:60]}' is not a time. Write it as 2024-03-10 or 2024-03-10T12:00:00Z."
        elif value is None and cells[what] not in _NULLS:
            error = f"'{cells[what][:60]}' is not a number like the others. Write it as 1250.5, or leave it empty."
        else:
            # When the clocks go back, the second 01:30 in the file is an hour after the first.
            rows.append(Row(at.replace(fold=at in seen).astimezone(timezone.utc), value, line))
            seen.add(at)
            continue
        errors.append(Problem(Location(file, line), error))
    if rest := errors[_MAX_PROBLEMS:]:
        errors[_MAX_PROBLEMS:] = [Problem(rest[0].location, f"{len(rest):,} more rows are wrong.")]
    if errors:
        raise InvalidInputError(errors)
    return sorted(rows, key=lambda row: row.at), warnings


def _read_lines(path: Path) -> tuple[str, _Lines]:
    """Return the delimiter that gives the most rows of data, and the file split by it."""
    try:
        # Sampling one character makes it take the first encoding that fits. Its guesses from more misread short files.
        text = str(
            charset_normalizer.from_path(path, steps=1, chunk_size=1, threshold=10, cp_isolation=_ENCODINGS).best()
        )
    except OSError as error:
        raise invalid(Location(str(path)), f"cannot be read: {error.strerror}.") from None
    # csv.Sniffer is not used because a title row or a decimal comma misleads it.
    samples = {mark: list(_split(path, text[:20_000], mark).values())[:_SAMPLE_ROWS] for mark in "\t;|, "}
    counts = {mark: sum(map(_is_data, rows)) for mark, rows in samples.items()}
    if not any(counts.values()):
        if "\0" in text:
            raise invalid(Location(str(path)), "is not UTF-8 text. Save the file as CSV.")
        found = "".join(f" This one is '{row[:60]}'." for row in text.splitlines()[1:2])
        hint = "Write rows such as '2024-03-10,1250', and format a spreadsheet's dates as dates."
        raise invalid(Location(str(path), 2 if found else 1), f"no row holds both a time and a number.{found} {hint}")
    delimiter = max([mark for mark in "\t;|," if counts[mark]] or " ", key=counts.__getitem__)
    return delimiter, _split(path, text, delimiter)


def _split(path: Path, text: str, delimiter: str) -> _Lines:
    """Leave out empty rows and # comments. A first row such as ``# time,value`` is kept, as it is the header."""
    text = re.sub("[\0\x1a\u200b\ufeff]", "", text)  # Invisible characters that exports and joined files leave.
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    lines: _Lines = {}
    line = 1
    try:
        for cells in ([_normalize(cell) for cell in row] for row in reader):
            if any(cells) and not (cells[0].startswith("#") and (lines or len(cells) != 2)):
                lines[line] = cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise invalid(Location(str(path), line), f"is not CSV: {error}. Look for a quote that is not closed.") from None
    return lines


def _find_table(lines: _Lines) -> tuple[int, _Lines]:
    """Return the header's line, or 0, and the rows below it, without repeats of the header or a row of units."""
    first = next(line for line, cells in lines.items() if _is_data(cells))
    above = [line for line, cells in lines.items() if line < first and sum(map(bool, cells)) > 1]
    header = max((line for line in above if not any(_is_number(c) or _is_time(c) for c in lines[line])), default=0)
    start = header or min(above, default=first)
    body = {line: cells for line, cells in lines.items() if line >= start and cells != lines.get(header)}
    if header and not re.search(r"\d", "".join(body[min(body)])):
        del body[min(body)]
    return header, body


def _find_columns(place: Location, header: list[str], body: _Lines, options: ReadOptions) -> tuple[int, int, int]:
    """Return the positions of the time and the value, and the number of columns."""
    sample = [cells for cells in list(body.values())[:_SAMPLE_ROWS] if _is_data(cells)]
    width = len(header) or min(map(len, sample))
    columns = [[cell for row in sample for cell in row[n : n + 1] if cell not in _NULLS] for n in range(width)]
    times, numbers = (
        [n for n, cells in enumerate(columns) if 2 * sum(map(test, cells)) > len(cells)]
        for test in (_is_time, _is_number)
    )
    # A count of ten digits could be an epoch time, so a column of written dates is preferred.
    when = _pick_column(place, header, "time", options.time_column, [n for n in times if n not in numbers] or times)
    others = [n for n in range(width) if n != when]
    what = _pick_column(place, header, "value", options.value_column, [n for n in others if n in numbers] or others)
    return when, what, width


def _pick_column(place: Location, header: list[str], role: str, given: str | None, candidates: list[int]) -> int:
    if (name := _normalize(given or _USUAL_NAMES[role][0])) in header:
        return header.index(name)
    if given:
        hint = suggest(given, filter(None, header)) if header else " The file has no header."
        raise invalid(place, f"there is no column '{given}'.{hint}")
    named = [n for n in candidates if header and header[n]]
    for choice in ([n for n in named if header[n] in _USUAL_NAMES[role]], named, candidates):
        if len(choice) == 1 or (len(choice) == 2 and role == "time" and not header):
            return choice[0]
    hint = f"Choose from: {', '.join(filter(None, header))}." if header else "Add a header first."
    raise invalid(place, f"it is not clear which column holds the {role}. Pass --{role}-column. {hint}")


def _best_reading(
    file: str, body: _Lines, column: int, readings: Sequence[list[_T | None]], remedy: str
) -> list[_T | None]:
    """Return the reading of a column that fails on fewer cells. Refuse two that tie and give different values."""
    first, last = readings[0], readings[-1]
    if first.count(None) == last.count(None):
        for (line, cells), one, other in zip(body.items(), first, last, strict=True):
            if one != other and None not in (one, other):
                raise invalid(Location(file, line), f"'{cells[column]}' could be {remedy}.")
    return min(readings, key=lambda reading: reading.count(None))


def _normalize(cell: str) -> str:
    """Return the cell in lower case, without the special spaces, dashes and ="..." that spreadsheets write."""
    text = re.sub("[\u2212\u2013]", "-", unicodedata.normalize("NFKC", cell))
    return " ".join(text.lower().split()).removeprefix("=").strip("\"' ")


def _parse_time(text: str, order: str, zone: tzinfo) -> datetime | None:
    """Return the time in a cell, or None if it holds none.

    dateutil is given the year first. Otherwise it reads 13/01/2024 as day first even when told month first.
    """
    if epoch := re.fullmatch(r"(\d{9,10})(?:\.(\d+)|((?:\d{3}){1,3}))?", text):
        return EPOCH + timedelta(microseconds=int(Decimal(f"{epoch[1]}.{epoch[2] or epoch[3] or 0}") * 10**6))
    if not (match := _TIMESTAMP.fullmatch(text)):
        return None
    parts = re.findall(rf"^\d{{4}}|(?<=^\d{{4}})\d\d|\d+|{_MONTH}", match["date"])
    order = "ymd" if len(parts[0]) == 4 else "mdy" if parts[0].isalpha() else "dmy" if parts[1].isalpha() else order
    year, month, day = ([*parts, "1"][order.index(part)] for part in "ymd")
    year = ("20" if year < "70" else "19") + year if len(year) == 2 else year
    am_pm = match["am_pm"] if match["am_pm"] and int(match["hour"]) <= 12 else ""
    offset = (match["offset_hours"] or "+").zfill(3) + (match["offset_minutes"] or "00")
    try:
        if match["utc"] or match["offset_hours"]:
            zone = datetime.strptime(offset, "%z").tzinfo or zone
        at: datetime = parser.parse(f"{year}-{month}-{day} {match['clock'] or '0:00'}{am_pm}")
        return at.replace(tzinfo=zone) if 1900 <= int(year) < 3000 else None
    except ValueError:
        return None


def _parse_number(text: str, mark: str) -> Decimal | None:
    """Return the number in a cell, or None. ``mark`` is the decimal mark.

    Currency signs, % and thousands separators are dropped, and (5) is -5.
    """
    text = "".join(char for char in text if unicodedata.category(char) != "Sc" and char not in "%_'\u2019").strip()
    text = re.sub(r"(?<=\d) (?=\d{3}(?!\d))|(?<=^[-+]) ", "", re.sub(r"^\( *(.*?) *\)$", r"-\1", text))
    text = text.translate(str.maketrans(",.", ".,")) if mark == "," else text
    number = re.fullmatch(r"[-+]?(?=\.?\d)([1-9]\d{0,2}(,\d{2,3})*,\d{3}|\d*)(\.\d*)?(e[-+]?\d\d?)?", text, re.ASCII)
    return Decimal(text.replace(",", "")) if number and len(text) <= 120 else None


def _is_time(text: str) -> bool:
    return any(_parse_time(text, order, timezone.utc) for order in ("dmy", "mdy"))


def _is_number(text: str) -> bool:
    return any(_parse_number(text, mark) is not None for mark in ".,")


def _is_data(cells: list[str]) -> bool:
    """Return whether one cell is a time and another a number."""
    numbers = {n for n, cell in enumerate(cells) if _is_number(cell)}
    return any(numbers - {n} and _is_time(cell) for n, cell in enumerate(cells))


def _is_footer(cells: list[str], time_column: int) -> bool:
    """Return whether the row is a total, or a note such as psql's ``(30 rows)``."""
    label, *rest = filter(None, cells)
    is_note = not rest and not label[0].isdigit() and not _is_number(label)
    return not _is_time(cells[time_column]) and (is_note or label.startswith(("total", "grand total", "sum")))
