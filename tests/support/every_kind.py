"""One assertion of every kind that a query measures, on a table with the columns id, amount, status and day."""

from airflow_dq_provider.metrics.catalog import METRICS
from tests.support.files import condition, fresh, metric, query, rows, volume

_FIELDS = {None: "id", "number": "amount", "string": "status"}
_KEYS = {"percentile": {"percentile": 90}, "missing_period_count": {"period": "day"}}
OF_THE_CLOCK = {"future_timestamp_count", "future_timestamp_percentage", "fresh", "window", "per"}


def every_kind(table):
    comparison = {"type": "comparison", "against": {"entity": table, "filters": "id > 0"}}
    near = {"condition": condition("less_than", 1)}
    return [
        *(
            metric(name, _FIELDS.get(one.accepts and one.accepts[0].value, "day"), **_KEYS.get(name, {}))
            for name, one in METRICS.items()
            if name != "row_count"
        ),
        rows("status", "matches_regex", "o.+"),
        rows(
            ["id", "status"], name="pairs", condition={"type": "references", "entity": table, "field": ["id", "status"]}
        ),
        metric("max", "id", "less_than", "2000-01-01", name="epoch", read_as="epoch_seconds"),
        {"name": "expression", "type": "row", "expression": "amount > id"},
        query("SELECT COUNT(*) FROM dq_table"),
        {"name": "failing rows", "type": "sql", "failing_rows": "SELECT id FROM dq_table WHERE amount < 0"},
        {"name": "counts", **comparison, "metric": "row_count", **near},
        {"name": "counts by group", **comparison, "metric": "row_count", "group_by": ["status"], **near},
        volume(name="groups", value=1, group_by=["status", "day"]),
        metric("mean", name="means", group_by=["status"]),
        rows(name="rows by group", group_by=["status"]),
        volume(name="per", per={"field": "day", "period": "day"}),
        {"name": "keyed", **comparison, "key": ["id"]},
        {"name": "drift", **comparison, "metric": "distribution", "field": "amount", **near},
        volume(name="window", window={"field": "day", "last": "7 days"}),
        fresh(last_modified_field="day"),
    ]
