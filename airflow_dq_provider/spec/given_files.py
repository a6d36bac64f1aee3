"""Refuses a ``--file`` or a frame that no assertion reads, since the run would pass without checking it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from airflow_dq_provider.model.assertion import Assertion, ComparisonAssertion, RowAssertion
from airflow_dq_provider.model.files import FileTables
from airflow_dq_provider.model.names import TableRef
from airflow_dq_provider.model.patterns import fits, is_pattern
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.problems import Problem, suggest
from airflow_dq_provider.spec.settings import Configuration


def unread_file_problems(configuration: Configuration, assertions: Sequence[Assertion]) -> Iterator[Problem]:
    given, files = configuration.given_files, configuration.settings.files
    if not given.all:
        return
    sides = (side for assertion in assertions for side in _sides(assertion))
    uses = [(side, one) for side in sides for table in _tables(side) for one in _written_out(table, files)]
    read = {file.name for assertion, table in uses if _reads_files(assertion) and (file := files.find(table))}
    only_given = all(_reads_files(assertion) and given.find(table) for assertion, table in uses)
    for file in (one for one in given.all if one.name not in read):
        what = f"the {'file' if file.path else 'frame'} '{file.name}'"
        if named := next((assertion for assertion, table in uses if given.find(table) is file), None):
            entity = named.entity
            where = "has its own 'conn'" if entity.conn else f"is on {entity.platform}"
            advice = f"Remove its '{'conn' if entity.conn else 'platform'}', or leave out {what}."
            yield Problem(named.location, f"this assertion {where}, so it would not read {what}. {advice}")
        elif not (only_given or configuration.settings.written_files.find(file.name)):
            names = sorted({str(table) for _, table in uses})
            yield Problem(None, f"no assertion reads {what}.{suggest(str(file.name), names)}")


def _sides(assertion: Assertion) -> tuple[Assertion, ...]:
    return (assertion.ours, assertion.theirs) if isinstance(assertion, ComparisonAssertion) else (assertion,)


def _written_out(table: TableRef, files: FileTables) -> list[TableRef]:
    return [file.name for file in files.all if is_pattern(table) and fits(table, file.stored_name)] or [table]


def _reads_files(assertion: Assertion) -> bool:
    platform = PLATFORMS.get(assertion.entity.platform)
    return bool(platform and platform.reads_files and not assertion.entity.conn)


def _tables(assertion: Assertion) -> Iterator[TableRef]:
    """Yield its own table, the one that it references, and those that its SQL names."""
    yield (home := assertion.entity.table)
    if isinstance(assertion, RowAssertion) and assertion.condition.reference:
        yield assertion.condition.reference[0]
    for mention in (mention for fragment in assertion.sql for mention in fragment.mentions):
        if table := mention.table_from(home):
            yield from (table, TableRef.of(mention.parts))
