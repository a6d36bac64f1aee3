"""The tables of history format 2.

``DQ_HISTORY`` holds the results. Its first fifteen columns are those of format 1, so that release 0.1.0 can still read
and write it, and users' queries still work.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

FORMAT = 2
TEXT, INTEGER, FLOAT, TIME = "VARCHAR", "BIGINT", "DOUBLE PRECISION", "TIMESTAMP"


@dataclass(frozen=True)
class Table:
    name: str
    columns: Mapping[str, str]
    key: tuple[str, ...]
    """PostgreSQL and SQLite enforce it. On Snowflake, MERGE keeps to it."""
    indexes: Mapping[str, str] = field(default_factory=dict)
    keyed_rows: str = ""
    """The condition for the rows that the key applies to, if not all."""


ENTRY_COLUMNS = {
    **dict.fromkeys(("KIND", "ENTRY_KEY", "ASSERTION_ID", "ENTITY", "READER", "SERIES", "SOURCE_ID", "STATUS"), TEXT),
    "VALUE_TEXT": TEXT,
    "BASELINE_TEXT": TEXT,
    "AT_MICROS": INTEGER,
    "RECORDED_MICROS": INTEGER,
    "DETAIL": TEXT,
}
"""The fields of an ``Entry``. Values are text and times are integers, so that they are exact in all three databases."""
FORMAT_1_COLUMNS = {"FORMAT_VERSION": INTEGER, "OWNER_ID": TEXT, **ENTRY_COLUMNS}
DETAIL_COLUMNS = {
    "ASSERTION_NAME": ("name", TEXT),
    "SEVERITY": ("severity", TEXT),
    "PARTITION_KEY": ("partition", TEXT),
    "GROUP_KEY": ("group", TEXT),
    "LOWER_BOUND": ("lower", FLOAT),
    "UPPER_BOUND": ("upper", FLOAT),
    "FAILING_SINCE": ("failing_since", TIME),
}
"""The members of a result's ``detail`` that also have a column, and its type."""
ADDED_COLUMNS = {
    "MEASURED_AT": TIME,
    "VALUE_NUMBER": FLOAT,
    **{name: type_ for name, (_, type_) in DETAIL_COLUMNS.items()},
    # 0 for a row written in format 2. A row written in format 1 has NULL, until the upgrade gives it a batch number.
    "UPGRADE_BATCH": INTEGER,
}

RESULTS = Table(
    "DQ_HISTORY",
    FORMAT_1_COLUMNS | ADDED_COLUMNS,
    ("OWNER_ID", "KIND", "ENTRY_KEY"),
    {
        "KEY": "OWNER_ID, KIND, ENTRY_KEY",
        "SERIES": "SERIES, AT_MICROS",
        "SOURCE": "SOURCE_ID, AT_MICROS",
        "UPGRADE": "OWNER_ID, UPGRADE_BATCH",
    },
    # Format 1 repeats keys, and a worker that still writes it would lose a whole statement to a clash.
    "UPGRADE_BATCH = 0 AND KIND IN ('result', 'group')",
)
STATE = Table(
    "DQ_HISTORY_STATE",
    {"OWNER_ID": TEXT, **ENTRY_COLUMNS},
    ("OWNER_ID", "KIND", "ENTRY_KEY"),
    {"SERIES": "OWNER_ID, KIND, SERIES, AT_MICROS"},
)
LATEST = Table(
    "DQ_HISTORY_LATEST",
    {
        **dict.fromkeys(("OWNER_ID", "SERIES", "READER", "ORIGIN", "ASSERTION_ID", "SCOPE", "PARTITION_KEY"), TEXT),
        **dict.fromkeys(("RESULT_COUNT", "FIRST_MICROS", "LAST_MICROS", "BASELINE_MICROS"), INTEGER),
        **dict.fromkeys(("PASSED_BASELINE_MICROS", "PASSED_MICROS", "FAILING_SINCE_MICROS"), INTEGER),
    },
    ("OWNER_ID", "SERIES", "READER", "ORIGIN"),
    {"ASSERTION": "OWNER_ID, SCOPE, ASSERTION_ID, LAST_MICROS"},
)
OUTBOX = Table(
    "DQ_HISTORY_OUTBOX",
    {**dict.fromkeys(("OWNER_ID", "ENTRY_KEY", "DESTINATION", "READER", "ASSERTION_ID"), TEXT), "AT_MICROS": INTEGER},
    ("OWNER_ID", "ENTRY_KEY", "DESTINATION"),
    {"READER": "OWNER_ID, DESTINATION, READER, AT_MICROS"},
)
TABLES = (RESULTS, STATE, LATEST, OUTBOX)
VIEW = "DQ_HISTORY_RESULTS"
NAMES = (*(table.name for table in TABLES), VIEW)

IS_RESULT = "KIND || '' IN ('result', 'group')"
"""No index answers this form. SQLite would otherwise choose one that leads through all of an owner's results."""
IS_STATE = "KIND NOT IN ('result', 'group', 'delivered', 'format')"
"""For the rows of ``DQ_HISTORY`` that are in format 1."""
