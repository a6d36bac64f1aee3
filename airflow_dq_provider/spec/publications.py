"""Reads the entries under ``publications``, and checks them for duplicates and cycles."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from graphlib import CycleError
from itertools import pairwise
from pathlib import Path
from typing import Any

from airflow_dq_provider.model.entity import Entity
from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.fragment import Fragment, Mention
from airflow_dq_provider.model.names import Name, ObjectName, SchemaName, TableRef
from airflow_dq_provider.model.platforms import SNOWFLAKE
from airflow_dq_provider.model.problems import Location, Problem, suggest
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.publication import Publication, upstreams
from airflow_dq_provider.model.schedule import Schedule
from airflow_dq_provider.spec import scalars
from airflow_dq_provider.spec.entities import Dataset, Renames, entity_of
from airflow_dq_provider.spec.entries import TextBudget
from airflow_dq_provider.spec.language import SCHEDULES
from airflow_dq_provider.spec.nodes import Members, Node
from airflow_dq_provider.spec.shapes import (
    NON_BLANK,
    NUMBER,
    Record,
    Shape,
    by_type,
    child,
    choice,
    list_of,
    members_of,
    scalar_or,
    text_of,
)
from airflow_dq_provider.spec.slips import placeholder_warnings
from airflow_dq_provider.spec.text import MAX_FILE_BYTES, read_text
from airflow_dq_provider.sql import quoting

_TIME = r"([01]?[0-9]|2[0-3]):([0-5][0-9])"
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def _time(node: Node, key: str) -> tuple[int, int]:
    match = re.fullmatch(_TIME, text_of(node, key).strip())
    if not match:
        raise invalid(node.location, f"{key} {node} is not a time of day. Write it as '06:30' or '18:00'.")
    return int(match[1]), int(match[2])


def _as_cron(values: dict[str, Any], _: Node) -> Schedule:
    hour, minute = values.get("at", (0, 0))
    day = values.get("day", "monday")[:3].upper() if values["type"] == "weekly" else "*"
    return Schedule("cron", f"{minute} {hour} * * {day}", values.get("timezone", "UTC"))


def _periodic(kind: str, **keys: Shape) -> Shape:
    at = Shape(_time, {"type": "string", "pattern": f"^{_TIME}$"})
    return Record({"type": choice([kind]), "at": at, "timezone": scalars.ZONE, **keys}, ("type",)).shape(_as_cron)


def _sql_path(node: Node, key: str) -> Path:
    return Path(Path(node.file).parent, NON_BLANK.read(node, key))


def _sql_file(node: Node, key: str) -> Fragment:
    """Read the query in a ``sql_file``. Errors in it are reported at their position in that file."""
    path = _sql_path(node, key)
    if not path.is_file():
        advice = suggest(str(path), map(str, path.parent.glob("*.sql")), most=0)
        raise invalid(node.location, f"there is no file {path}.{advice or ' Give its path from this folder.'}")
    query: Fragment = scalars.QUERY.read(Node(read_text(path).replace("\r\n", "\n"), str(path), 1, 1), "the file")
    return query


def _percentage(node: Node, key: str) -> Decimal:
    number: Decimal = NUMBER.read(node, key)
    if not 0 <= number <= 100:
        raise invalid(node.location, f"{key} is a percentage of the rows, so give a number from 0 to 100.")
    return number


_PERIOD = choice(["daily", "weekly"])
_SCHEDULE = scalar_or(
    Shape(lambda node, key: _as_cron({"type": _PERIOD.read(node, key)}, node), _PERIOD.schema),
    by_type(
        {
            "daily": _periodic("daily"),
            "weekly": _periodic("weekly", day=choice(_DAYS)),
            **{kind: shape for kind, shape in SCHEDULES.items() if kind != "on_table_change"},
        }
    ),
)
PUBLICATION = Record(
    {
        "target": scalars.dotted("DATABASE.SCHEMA.NAME").about("The table or view to publish. Its schema must exist."),
        "kind": choice(["table", "view"]).about("What to create. The default is a table."),
        "sql": scalars.QUERY.about("One read-only query. A bare table name is in the target's schema."),
        "sql_file": Shape(_sql_file, NON_BLANK.schema).about("A file that holds the query, relative to this file."),
        "schedule": _SCHEDULE.about("When the DAG from monitor_dags publishes it."),
        "tags": list_of(NON_BLANK, or_one=True, may_be_empty=True),
        "quarantine_to": scalars.dotted("DATABASE.SCHEMA.NAME").about(
            "A table for the rows that break a row condition. The other rows are then checked and published."
        ),
        "max_bad_percentage": Shape(_percentage, NUMBER.schema).about(
            "With quarantine_to, a larger share of bad rows still blocks the publication. By default 1."
        ),
    },
    ("target",),
)


def read_publication(
    node: Node, settings: Settings, renames: Renames, budget: TextBudget, problems: list[Problem]
) -> Publication | None:
    """Return the publication, or add its errors to ``problems`` and return None."""
    if budget.is_spent:
        return None
    errors: list[Problem] = []
    try:
        members = members_of(node, "a publication", "target: ..., sql: ...")
        budget.spend(node.size + _sql_file_size(members), node)
        values = PUBLICATION.collect(members, node, "a publication", errors)
        if not errors:
            publication = _build(values, node, settings, renames)
            key = "sql" if "sql" in values else "sql_file"
            problems += placeholder_warnings(values[key].text, key, child(node, key).location)
            return publication
    except InvalidInputError as error:
        errors += error.problems
    problems += errors
    return None


def _sql_file_size(members: Members) -> int:
    """Return how much will be read from ``sql_file``. What is wrong with the file is reported when it is read."""
    if "sql_file" not in members:
        return 0
    node = members["sql_file"][1]
    try:
        return min(_sql_path(node, "sql_file").stat().st_size, MAX_FILE_BYTES)
    except (InvalidInputError, OSError, ValueError):
        return 0


def _build(values: dict[str, Any], node: Node, settings: Settings, renames: Renames) -> Publication:
    from airflow_dq_provider.sql.parsing import parse_query

    def entity(parts: Sequence[Name]) -> Entity:
        return entity_of(Dataset(tuple(parts), None, node.location), SNOWFLAKE.name, {}, settings, renames)

    if ("sql" in values) == ("sql_file" in values):
        message = "a publication takes either 'sql' or 'sql_file'. Give one of them."
        raise invalid(child(node, "sql_file").location, message)
    home, target = TableRef(*values["target"]), entity(values["target"])
    _check_target(target.table.assumed, settings, child(node, "target").location)
    written = values.get("sql") or values["sql_file"]
    query = parse_query(written.rewrite(lambda mention: _qualified_name(mention, home)))
    sources = (entity(m.parts) for m in query.mentions if m.kind == "table" and len(m.parts) == 3)
    schedule = values.get("schedule")
    publication = Publication(
        target,
        values.get("kind", "table"),
        (renames.rules and renames.sql(query, home.database)) or query.text,
        tuple({source.table.assumed: source for source in sources}.values()),
        node.location,
        replace(schedule, timezone=schedule.timezone or "UTC") if schedule and schedule.kind != "manual" else None,
        values.get("tags", ()),
    )
    if "quarantine_to" in values:
        return _with_quarantine(publication, entity(values["quarantine_to"]).table.assumed, values, node, settings)
    if "max_bad_percentage" in values:
        message = "max_bad_percentage limits the rows that go to quarantine_to. Add that key, or remove this one."
        raise invalid(child(node, "max_bad_percentage").location, message)
    return publication


def _with_quarantine(
    publication: Publication, table: ObjectName, values: dict[str, Any], node: Node, settings: Settings
) -> Publication:
    location = child(node, "quarantine_to").location
    if publication.kind == "view":
        raise invalid(location, "a view stores no rows, so none can be taken out of it. Make its kind table.")
    if table in (publication.target, *publication.reads):
        raise invalid(location, f"{table} is the publication's target, or its query reads it. Choose another table.")
    _check_target(table, settings, location)
    limit = values.get("max_bad_percentage", publication.max_bad_percentage)
    return replace(publication, quarantine_to=table, max_bad_percentage=limit)


def _qualified_name(mention: Mention, home: TableRef) -> str | None:
    """Return a table's full name, or a function's database and schema. A function's mention omits its own name."""
    if mention.kind == "function" and len(mention.parts) == 1:
        return quoting.qualified(home.database.stored, mention.parts[0].stored)
    table = mention.table_from(home)
    return str(table.assumed) if table else None


def _check_target(target: ObjectName, settings: Settings, location: Location) -> None:
    schema = SchemaName(*target[:2])
    if settings.publish_to is not None and schema not in settings.publish_to:
        allowed = ", ".join(map(str, settings.publish_to)) or "no schema"
        message = f"{target} is outside publish_to, which allows {allowed}. Move it, or add {schema} there in dq.yml."
        raise invalid(location, message)
    if schema == settings.dmf_schema and target.name.startswith("DQ_"):
        raise invalid(location, f"names that start with DQ_ in {schema} hold history and staged data. Choose another.")


def clashes(publications: Sequence[Publication]) -> Iterator[Problem]:
    """Yield an error for each table that is written twice, and for publications that read each other in a cycle."""
    first: dict[ObjectName, Publication] = {}
    for publication in publications:
        other = first.setdefault(publication.target, publication)
        if other is not publication:
            yield Problem(publication.location, f"{publication.name} is published at {other.location} too. Keep one.")
    for publication in publications:
        table = publication.quarantine_to
        if table and (other := first.setdefault(table, publication)) is not publication:
            yield Problem(publication.location, f"{table} is written at {other.location} too. Choose another table.")
    try:
        upstreams(publications)
    except CycleError as error:
        circle = [first[target] for target in reversed(error.args[1])]
        path = ", which reads ".join(
            f"the bad rows of {read.name}" if read.target not in reader.reads else read.name
            for reader, read in pairwise(circle)
        )
        message = f"{circle[0].name} reads {path}. A publication cannot be built from itself: read its sources instead."
        yield Problem(circle[0].location, message)
