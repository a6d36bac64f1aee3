"""Makes an entry of each generic and singular test."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from airflow_dq_provider.model.problems import Location, Problem, warning
from airflow_dq_provider.model.values import parse_number
from airflow_dq_provider.spec.importers.base import Check, NotSupportedError, unsupported
from airflow_dq_provider.spec.importers.dbt.generic import Entry, Scope
from airflow_dq_provider.spec.importers.dbt.labels import labels, stable_id, tags_of
from airflow_dq_provider.spec.importers.dbt.macros import ASKS_FOR_COMMAND, ASKS_FOR_TIME_OR_ROWS, Macros
from airflow_dq_provider.spec.importers.dbt.manifest import DbtNode, Manifest, compiled_sql, resolve
from airflow_dq_provider.spec.importers.dbt.thresholds import is_warning
from airflow_dq_provider.spec.importers.dbt.translation import compiled_assertion, own_assertion

_THRESHOLDS = frozenset(
    """at_least at_most datepart inclusive interval max_value min_value or_equal quote quote_values strictly value
    value_set values""".split()  # noqa: SIM905
)
"""The arguments that say how strict a test is, and not what it is about. Any number is one too."""
_CATALOG = re.compile(r"\b(information_schema|pg_catalog|account_usage)\b", re.IGNORECASE)


def read_data_tests(manifest: Manifest) -> Iterator[Check | Problem]:
    macros, tests = Macros(manifest), manifest.enabled("test")
    if override := macros.overrides_verdicts(manifest.project):
        message = f"{override['name']} is not run here, so tests are judged by dbt's usual rules. Compare the verdicts."
        yield warning(manifest.location(override), message)
    subjects = [_subject(test, manifest) for test in tests]
    for test, subject, identity in zip(tests, subjects, _identities(tests, subjects), strict=True):
        try:
            yield from _read_test(test, subject, identity, manifest, macros)
        except NotSupportedError as error:
            yield unsupported(_position(test, subject, manifest), test["name"], str(error))


def _read_test(
    test: DbtNode, subject: DbtNode | None, identity: tuple[str, ...], manifest: Manifest, macros: Macros
) -> Iterator[Check | Problem]:
    parents = manifest.parents(test)
    entity = manifest.entity(subject) if subject else None
    scope = Scope(manifest, parents)
    measured = own_assertion(test, macros.unchanged_test(test), scope) if entity else None
    if not entity or not measured:
        measured = compiled_assertion(test, scope)
        entity = entity or manifest.nearest_entity([subject] if subject else parents) or _table_in(measured, manifest)
        if message := _staleness(test, parents, macros):
            yield warning(_position(test, subject, manifest), message)
    # The first table changes as models are added, so there the test's own schema tells one target from another.
    place = entity or f"{test.get('database')}.{test.get('schema')}"
    if not (entity := entity or manifest.first_entity):
        raise NotSupportedError("it reads no table, and the project has none that its result could belong to.")
    keys: dict[str, Any] = {"name": test["name"]}
    if description := test.get("description"):
        keys["description"] = description
    keys |= {"entity": entity, "platform": manifest.platform, **measured}
    if is_warning(test["config"]):
        keys["severity"] = "warn"
    tags = [*test.get("tags", ()), *(tag for parent in parents for tag in tags_of(parent))]
    keys |= labels(manifest, tags, test, *([subject] if subject else parents))
    keys["id"] = stable_id(manifest, place, identity[:3], *identity[3:])
    yield Check(manifest.location(test), keys)


def _subject(test: DbtNode, manifest: Manifest) -> DbtNode | None:
    """Return the model or source that a generic test is on."""
    if not test.get("test_metadata"):
        return None
    attached = manifest.nodes.get(test.get("attached_node") or "")
    return attached or resolve(test["test_metadata"]["kwargs"].get("model", ""), manifest.parents(test))


def _table_in(measured: Entry, manifest: Manifest) -> str | None:
    """Return the first table that a test's SQL names with its schema, other than the database's own."""
    from airflow_dq_provider.sql.parsing import SqlRefusedError, parse_query

    try:
        query = parse_query(measured.get("failing_rows") or measured["statement"], manifest.platform)
    except SqlRefusedError as error:
        raise NotSupportedError(f"its compiled SQL {error}.") from None
    tables = (mention.parts for mention in query.mentions if mention.kind == "table")
    names = (".".join(map(str, parts)) for parts in tables if len(parts) > 1)
    return next((name for name in names if not _CATALOG.search(name)), None)


def _staleness(test: DbtNode, parents: list[DbtNode], macros: Macros) -> str | None:
    """Return a warning if the compiled SQL holds answers that dbt would look up anew at each run."""
    if _reads_any(test, parents):
        if not macros.jinja_has(test, ASKS_FOR_TIME_OR_ROWS):
            return None
        return f"{test['name']} holds the time or the data that dbt saw while it compiled. Compile before each check."
    if macros.jinja_has(test, ASKS_FOR_COMMAND):
        raise NotSupportedError(
            "it does its work in Jinja while 'dbt test' runs, and its compiled SQL does not read the table. "
            "Leave it to dbt, or write an assertion in its place."
        )
    return f"dbt worked out {test['name']} while it compiled, so it sees no change until the next compile."


def _reads_any(test: DbtNode, parents: list[DbtNode]) -> bool:
    """False if a macro looked at the tables itself, and left only its findings in the SQL."""
    sql = compiled_sql(test).lower()
    names = ((node.get("relation_name") or f"__dbt__cte__{node['name']}").lower() for node in parents)
    # A name at the start of a text is only a label.
    return not parents or bool(_CATALOG.search(sql)) or any(sql.count(name) > sql.count(f"'{name}") for name in names)


def _position(test: DbtNode, subject: DbtNode | None, manifest: Manifest) -> Location:
    if not subject:
        return manifest.location(test)
    return manifest.position(test, subject["name"], test.get("column_name"), test["test_metadata"]["name"])


def _identities(tests: list[DbtNode], subjects: list[DbtNode | None]) -> list[tuple[str, ...]]:
    """Return for each test what tells it from the others, whatever its thresholds. The first three are readable."""
    identities = list(map(_identity, tests, subjects))
    alike = defaultdict(list)
    for index, identity in enumerate(identities):
        alike[identity].append(index)
    for indexes in (indexes for indexes in alike.values() if len(indexes) > 1):
        # Such as a narrow range that warns and a wide one that fails. dbt reads them in the order of their file.
        indexes.sort(key=lambda index: (tests[index]["config"].get("where") or "", tests[index].get("created_at", 0)))
        for number, index in enumerate(indexes[1:], 2):
            identities[index] += (str(number),)
    return identities


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) or (isinstance(value, str) and parse_number(value) is not None)


def _identity(test: DbtNode, subject: DbtNode | None) -> tuple[str, ...]:
    metadata = test.get("test_metadata")
    if not metadata or not subject:
        return "", "", test["name"], test["package_name"]
    column = str(test.get("column_name") or "")
    source = "source" if "source_name" in subject else ""
    generated = "_".join(filter(None, (metadata.get("namespace"), source, metadata["name"])))
    if not test["name"].startswith(f"{generated}_"):
        return subject["name"], "", test["name"], subject["unique_id"], column
    about = [
        f"{name}={value}"
        for name, value in sorted(metadata["kwargs"].items())
        if name != "model" and name not in _THRESHOLDS and not _is_number(value)
    ]
    return subject["name"], column, metadata["name"], subject["unique_id"], metadata.get("namespace") or "", *about
