"""The SQL condition that narrows a check to one run's rows, such as ``day = '2024-03-10'``."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from airflow_dq_provider.metrics.binding import BoundAssertion, Names
from airflow_dq_provider.metrics.date_limits import limit_warnings
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import TableRef
from airflow_dq_provider.model.platforms import PLATFORMS, SNOWFLAKE
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.result import Verdict
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.spec.slips import sql_warnings
from airflow_dq_provider.sql.dialect import Dialect


class Partition:
    """It must be one condition in the SQL of every platform whose rows it narrows. ``text`` is None without one."""

    def __init__(self, written: str | None, assertions: Iterable[Assertion]) -> None:
        if written is not None and "{{" in written:
            raise invalid(None, "partition holds '{{'. Only operators fill in templates: write the value out.")
        used = {assertion.entity.platform for assertion in assertions}
        platforms = [platform for platform in PLATFORMS if platform in used] or [SNOWFLAKE.name]
        self._fragments = {} if written is None else {platform: _parsed(written, platform) for platform in platforms}
        self.text = next((fragment.text for fragment in self._fragments.values()), None)

    def predicate(self, bound: BoundAssertion) -> str | None:
        """The condition in brackets and in the names of the table's columns, unless it does not apply."""
        if not self._fragments or bound.statement:
            return None
        names = Names(_OneTable(bound.table, bound.dialect), TableRef.exactly(bound.table.name))
        return names.filter(self._fragments[bound.dialect.platform.name], None)[0]

    def warnings(self, narrowed: Iterable[BoundAssertion]) -> Iterator[Problem]:
        """Yield what looks like a slip in the condition, at the first assertion of each table that it narrows."""
        seen = set()
        for bound in narrowed if self._fragments else ():
            if bound.table.name not in seen:
                seen.add(bound.table.name)
                fragment, location = self._fragments[bound.dialect.platform.name], bound.assertion.at("entity")
                yield from sql_warnings(fragment.text, "the partition", location)
                table, columns = bound.assertion.entity.table, bound.table.columns.items()
                for limit in fragment.date_limits:
                    yield from limit_warnings(limit, table, columns, "the partition", location)

    def on_whole_table(self, verdict: Verdict) -> Verdict:
        """For an assertion that was evaluated on the whole table all the same."""
        if self.text is None:
            return verdict
        return verdict.noted("it has no filters, so the partition does not apply")


class _OneTable:
    """A catalog that knows only the checked table. Others in the condition are taken as they are written."""

    def __init__(self, table: Table, dialect: Dialect) -> None:
        self._table, self.dialect = table, dialect

    def table(self, ref: TableRef) -> Table | None:
        fold = self.dialect.platform.fold
        own = all(part.pick([stored], fold) is not None for part, stored in zip(ref, self._table.name, strict=True))
        return self._table if own else None

    def explain_missing(self, ref: TableRef) -> str:
        return f"{ref} was not looked up."


def _parsed(written: str, platform: str) -> Fragment:
    from airflow_dq_provider.sql.parsing import SqlRefusedError, parse_filter

    try:
        return parse_filter(written, platform)
    except SqlRefusedError as error:
        raise invalid(None, f"partition {error}.") from None
