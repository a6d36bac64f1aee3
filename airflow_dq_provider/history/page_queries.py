"""The queries behind the report page: the latest results, and the downsampled series for its charts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple, TypeVar

from airflow_dq_provider.history import format1, results
from airflow_dq_provider.history.access import HistoryAccess
from airflow_dq_provider.history.databases import KEYS_A_QUERY, marks
from airflow_dq_provider.history.entries import Entry, oldest_first
from airflow_dq_provider.history.spans import Span, spans_with
from airflow_dq_provider.history.store import History
from airflow_dq_provider.history.tables import ENTRY_COLUMNS, IS_RESULT
from airflow_dq_provider.model.batches import batches

K = TypeVar("K")
SILENCE = "silence"
"""The source of an entry that says why a DMF gives no results."""
RESTATED = "restated"
"""The source of an entry that judges a DMF's latest measurement again. Its time is when it was judged again."""
WARNED = "w"
"""A trace's letter for a result that only broke its ``warn`` bound. A status has its own first letter."""
_WORST_FIRST = f"WHEN 'f' THEN 0 WHEN 'e' THEN 1 WHEN 'n' THEN 2 WHEN '{WARNED}' THEN 3 ELSE 4"
_MEMBERS = 5
_SHORT_SERIES = 100
_SERIES_A_QUERY = 20
"""Where there is an index. Results that were recorded together share pages, and those of a few series fit its cache."""


class Point(NamedTuple):
    """One result. What it lacks is an empty text."""

    at: int
    status: str
    value: str
    lower: str = ""
    upper: str = ""


class Trace(NamedTuple):
    """A series of results as columns, oldest first. A column of numbers is one text with commas, as on the page."""

    times: list[int]
    statuses: str
    values: str
    lowers: str
    uppers: str

    @classmethod
    def of(cls, points: Iterable[Point]) -> Trace:
        times, statuses, *numbers = zip(*points, strict=True)
        return cls(list(times), "".join(statuses), *map(",".join, numbers))

    def point(self, index: int) -> Point:
        numbers = (column.split(",")[index] for column in (self.values, self.lowers, self.uppers))
        return Point(self.times[index], self.statuses[index], *numbers)


class Shown(NamedTuple):
    """The time that the charts cover, in microseconds, and how a long series is thinned."""

    since: int
    until: int
    bucket: int
    """It keeps the worst result in each stretch of this length."""
    recent: int
    """It also keeps this many of its latest results, and those on both sides of every change of status."""

    @property
    def most_points(self) -> int:
        return (self.until - self.since) // self.bucket + self.recent


def latest_results(history: History, spans: Iterable[Span], *, until: int) -> list[Entry]:
    """Return each assertion's and reader's latest result, ``SILENCE`` entry and ``RESTATED`` entry."""
    newest = {
        (entry.assertion_id, entry.reader, entry.source if entry.source in (SILENCE, RESTATED) else ""): entry
        for entry in last_results(history, spans, until=until)
    }
    return list(newest.values())


def partition_spans(history: History, ids: Collection[str], *, since: int) -> list[Span]:
    """Return the spans of the partitions checked from ``since`` on, and of older ones that may have failed."""
    may_fail = "FAILING_SINCE_MICROS IS NOT NULL OR PASSED_MICROS IS NULL OR PASSED_MICROS < LAST_MICROS"
    wanted = f"SCOPE = 'partition' AND (LAST_MICROS >= {since} OR {may_fail})"
    spans = spans_with(history.access, "ASSERTION_ID", ids, wanted)
    # Another reader may have passed an old failure, also long ago.
    old = {(span.assertion_id, span.partition) for span in spans if span.last < since}
    others = f"SCOPE = 'partition' AND LAST_MICROS < {since} AND NOT ({may_fail})"
    passed = spans_with(history.access, "PARTITION_KEY", {partition or "" for _, partition in old}, others)
    return spans + [span for span in passed if (span.assertion_id, span.partition) in old]


def last_partition_results(history: History, ids: Collection[str], *, until: int) -> list[Entry]:
    """Return the result of the partition that each assertion was last checked on, however long ago, oldest first."""
    spans = spans_with(history.access, "ASSERTION_ID", ids, f"SCOPE = 'partition' AND FIRST_MICROS <= {until}")
    last = {span.assertion_id: span for span in sorted(spans, key=lambda span: span.last)}
    return last_results(history, last.values(), until=until)


def backfills(history: History, spans: Iterable[Span], shown: Shown) -> list[Entry]:
    """Return the result of each span's series that was recorded last, where another has a later evaluation time.

    A short series, such as that of one day's partition, is searched whole. A long one is searched in the time shown.
    """
    access, columns, rows = history.access, ", ".join(ENTRY_COLUMNS), []
    starts = {
        span.series: span.first if span.results <= _SHORT_SERIES else shown.since
        for span in spans
        if span.first < span.last
    }
    for series in batches(sorted(starts, key=starts.__getitem__), KEYS_A_QUERY):
        searched = shown._replace(since=starts[series[0]])
        rows += access.store.query(
            f"SELECT {columns} FROM (SELECT {columns}, MAX(AT_MICROS) OVER (PARTITION BY SERIES) AS LATEST, "
            "ROW_NUMBER() OVER (PARTITION BY SERIES ORDER BY RECORDED_MICROS DESC, AT_MICROS DESC) AS AGE "
            f"FROM {_rows(access, series, 'result', searched)}) AS RANKED WHERE AGE = 1 AND AT_MICROS < LATEST",
            series,
        )
    return oldest_first(map(Entry.from_row, rows))


def last_results(history: History, spans: Iterable[Span], *, until: int) -> list[Entry]:
    """Return the last result of each span up to ``until``, oldest first."""
    return results.last_of(history.access, spans, f"AT_MICROS <= {until}", until=until)


def last_points(history: History, series: Sequence[str], shown: Shown) -> dict[str, Point]:
    """Return the last result shown of each partition's series. A period of ``per`` is stored like a group's result."""
    whole = _whole(history.access, series, None, shown, KEYS_A_QUERY)
    return {key: _parsed(points).point(-1) for key, points in whole.items()}


def traces(history: History, spans: Iterable[Span], shown: Shown) -> dict[str, dict[str, Trace]]:
    """Return the results to chart, by assertion and reader."""
    lines: dict[tuple[str, str], list[Span]] = defaultdict(list)
    for span in spans:
        if span.last >= shown.since:
            lines[span.assertion_id, span.reader].append(span)
    by_assertion: dict[str, dict[str, Trace]] = defaultdict(dict)
    for (assertion_id, reader), trace in _traces(history.access, lines, "result", shown).items():
        by_assertion[assertion_id][reader] = trace
    return dict(by_assertion)


def group_traces(history: History, series: Collection[str], shown: Shown) -> dict[str, Trace]:
    """Return the values of groups by their series. History has them where a group is compared with its own past."""
    lines: dict[str, list[Span]] = defaultdict(list)
    for span in spans_with(history.access, "SERIES", series):
        lines[span.series].append(span)
    return _traces(history.access, lines, "group", shown)


def latest_failures(history: History, spans: Iterable[Span], shown: Shown, count: int) -> list[Entry]:
    """Return up to ``count`` of each series' latest results that did not pass, oldest first."""
    access, columns = history.access, ", ".join(ENTRY_COLUMNS)
    rows = []
    for series in batches(sorted({span.series for span in spans if span.last >= shown.since}), KEYS_A_QUERY):
        rows += access.store.query(
            f"SELECT {columns} FROM (SELECT {columns}, ROW_NUMBER() OVER (PARTITION BY SERIES ORDER BY AT_MICROS DESC) "
            f"AS AGE FROM {_rows(access, series, 'result', shown)} AND NOT {format1.PASSED}) AS RANKED "
            f"WHERE AGE <= {count}",
            series,
        )
    return oldest_first(map(Entry.from_row, rows))


def _traces(access: HistoryAccess, lines: Mapping[K, Sequence[Span]], kind: str, shown: Shown) -> dict[K, Trace]:
    """``lines`` gives the spans that make up each trace.

    A short trace is read whole, as one row for each series. Ranking the results costs several times as much, so
    that is kept for the traces that need thinning or have two results at one time.
    """
    series = {key: list(dict.fromkeys(span.series for span in spans)) for key, spans in lines.items()}
    short = [key for key, spans in lines.items() if sum(_expected(span, shown) for span in spans) <= shown.most_points]
    at_once = _SERIES_A_QUERY if access.store.dialect.has_indexes else KEYS_A_QUERY
    whole = _whole(access, [one for key in short for one in series[key]], kind, shown, at_once)
    found: dict[K, Trace] = {}
    for key in short:
        if not (points := [whole.pop(one) for one in series[key] if one in whole]):
            del series[key]
        elif len((trace := _parsed(",".join(points))).times) == len(set(trace.times)) <= shown.most_points:
            found[key] = trace
            del series[key]
    return found | _thinned(access, series, kind, shown)


def _expected(span: Span, shown: Shown) -> int:
    """Return how many results are shown if they came at an even pace."""
    return max(min(span.last, shown.until) - max(span.first, shown.since), 0) // max(span.spacing, 1)


def _whole(
    access: HistoryAccess, series: Sequence[str], kind: str | None, shown: Shown, at_once: int
) -> dict[str, str]:
    found: dict[str, str] = {}
    points = f"{access.store.dialect.join_texts}({_point(access)}, ',')"
    for some in batches(series, at_once):
        sql = f"SELECT SERIES, {points} AS POINTS FROM {_rows(access, some, kind, shown)} GROUP BY SERIES"
        found |= {row["SERIES"]: row["POINTS"] for row in access.store.query(sql, some)}
    return found


def _thinned(access: HistoryAccess, series: Mapping[K, Sequence[str]], kind: str, shown: Shown) -> dict[K, Trace]:
    owners = {one: key for key, own in series.items() for one in own}
    line = "ASSERTION_ID, READER" if kind == "result" else "SERIES"
    letter, newest_first = _letter(access), f"OVER (PARTITION BY {line} ORDER BY AT_MICROS DESC, RECORDED_MICROS DESC)"
    points: dict[K, dict[int, str]] = defaultdict(dict)
    for batch in batches(series.values(), KEYS_A_QUERY, len, KEYS_A_QUERY):
        keys, columns = [key for own in batch for key in own], "SERIES, AT_MICROS, RECORDED_MICROS"
        sql = (
            f"SELECT {columns}, POINT FROM (SELECT {columns}, {_point(access)} AS POINT, "
            f"ROW_NUMBER() {newest_first} AS AGE, {letter} AS LETTER, "
            f"LAG({letter}) {newest_first} AS NEXT_LETTER, LEAD({letter}) {newest_first} AS PREVIOUS_LETTER, "
            f"ROW_NUMBER() OVER (PARTITION BY {line}, CAST(AT_MICROS / {shown.bucket} AS BIGINT) "
            f"ORDER BY CASE {letter} {_WORST_FIRST} END, AT_MICROS DESC) AS PLACE "
            f"FROM {_rows(access, keys, kind, shown)}) AS RANKED "
            f"WHERE PLACE = 1 OR AGE <= {shown.recent} OR LETTER <> NEXT_LETTER OR LETTER <> PREVIOUS_LETTER"
        )
        # If two results have the same time, the one recorded later is used.
        for row in sorted(access.store.query(sql, keys), key=itemgetter("RECORDED_MICROS")):
            points[owners[row["SERIES"]]][row["AT_MICROS"]] = row["POINT"]
    return {key: _parsed(",".join(own.values())) for key, own in points.items()}


def _rows(access: HistoryAccess, series: Sequence[str], kind: str | None, shown: Shown) -> str:
    of_kind = f"KIND = '{kind}'" if kind else IS_RESULT
    return (
        f"{access.results} WHERE SERIES IN ({marks(series)}) AND AT_MICROS BETWEEN {shown.since} AND {shown.until} "
        f"AND {access.ours_unindexed} AND {of_kind} AND NOT (SOURCE_ID = '{RESTATED}' AND STATUS = 'pass')"
    )


def _letter(access: HistoryAccess) -> str:
    only_warns = access.store.database.json_member("DETAIL", "only_warns")
    failure = f"CASE WHEN {only_warns} IS NULL THEN 'f' ELSE '{WARNED}' END"
    return f"CASE STATUS WHEN 'pass' THEN 'p' WHEN 'fail' THEN {failure} ELSE SUBSTR(STATUS, 1, 1) END"


def _point(access: HistoryAccess) -> str:
    """Return the SQL for a result's members, in the order of ``Trace`` and separated by commas, which none contains."""
    lower, upper = (f"COALESCE({access.store.database.json_member('DETAIL', end)}, '')" for end in ("lower", "upper"))
    has_bounds = "TRUE" if access.in_format_1 else "LOWER_BOUND IS NOT NULL OR UPPER_BOUND IS NOT NULL"
    bounds = f"CASE WHEN {has_bounds} THEN ',' || {lower} || ',' || {upper} ELSE ',,' END"
    return f"AT_MICROS || ',' || {_letter(access)} || ',' || COALESCE(VALUE_TEXT, '') || {bounds}"


def _parsed(points: str) -> Trace:
    members = points.split(",")
    columns = [members[place::_MEMBERS] for place in range(1, _MEMBERS)]
    times = list(map(int, members[::_MEMBERS]))
    if times != (ascending := sorted(times)):
        order = sorted(range(len(times)), key=times.__getitem__)
        columns = [[column[index] for index in order] for column in columns]
    return Trace(ascending, "".join(columns[0]), *map(",".join, columns[1:]))
