"""``quarantine_to``: takes the bad rows out of a stage, and writes them to their own table when it is published."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.writers.snowflake import SnowflakeWriter
from airflow_dq_provider.adapters.writers.split import Split
from airflow_dq_provider.adapters.writers.tables import TableOutput, WritePlan
from airflow_dq_provider.metrics.judge import judge
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.model.assertion import Assertion, ExpressionAssertion
from airflow_dq_provider.model.bounds import Threshold
from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.result import Measurement, Result
from airflow_dq_provider.model.values import EXACT, counted, digest, rounded, utc_now
from airflow_dq_provider.publish.stages import Stage
from airflow_dq_provider.quarantine.conditions import FAILED_COLUMN, bind_conditions, row_conditions, split_of
from airflow_dq_provider.quarantine.outputs import table_output
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.parsing import parse_filter


@dataclass(frozen=True)
class BadRows:
    """The rows that one attempt has taken out of its stage."""

    publication: Publication
    split: Split
    flagged: ObjectName
    """A second stage, with every row and ``dq_failed``."""
    count: int
    total: int

    def result(self, *, published: bool = False) -> Result:
        """Judge their share like an assertion, so that too large a share blocks just as a failing assertion does."""
        publication = self.publication
        assertion = ExpressionAssertion(
            id=digest("max_bad_percentage", publication.entity.urn, length=32).lower(),
            name="max_bad_percentage",
            entity=publication.entity,
            location=publication.location,
            expression=parse_filter(f"{FAILED_COLUMN} is null"),
            threshold=Threshold(publication.max_bad_percentage, "percentage"),
        )
        share = rounded(EXACT.divide(Decimal(100 * self.count), Decimal(self.total or 1)))
        message = (
            f"{self.count:,} of {counted(self.total, 'row')} ({float(share):.3g}%) break a row condition, and up "
            f"to {quoting.number(publication.max_bad_percentage)}% may be quarantined"
        )
        verdict = replace(judge(rule_of(assertion), Measurement(share)), message=message)
        rows = f"SELECT * FROM {self.flagged} WHERE {self.split.failed} IS NOT NULL"
        flagged = replace(publication.entity, table=TableRef.exactly(self.flagged), stands_for=publication.name)
        on_stage = None if published else replace(assertion, entity=flagged)
        return Result(assertion, verdict, utc_now(), rows, table=publication.target, on_stage=on_stage)

    def plan(self, warehouse: SnowflakeAdapter) -> WritePlan:
        """Return the statements that write the bad rows. Raise if we did not make the table for them."""
        writer = SnowflakeWriter(warehouse.query_script, warehouse.dialect)
        return writer.plan(self.flagged, self.split, [_output(self.publication, warehouse)])

    def write(self, plan: WritePlan, warehouse: SnowflakeAdapter, together_with: Sequence[str] = ()) -> list[Problem]:
        warehouse.in_one_session(lambda query: SnowflakeWriter(query, warehouse.dialect).carry_out(plan, together_with))
        return [warning(self.publication.location, message) for message in plan.warnings]


def problems_before_building(
    publication: Publication, assertions: Sequence[Assertion], warehouse: SnowflakeAdapter
) -> list[Problem]:
    """Return an error if nothing says which rows are bad, or if someone else's table has the name of ours."""
    try:
        row_conditions(assertions, publication.name)
        SnowflakeWriter(warehouse.query_script, warehouse.dialect).ours(_output(publication, warehouse))
    except InvalidInputError as error:
        return [replace(problem, location=publication.location) for problem in error.problems]
    return []


def take_out(
    publication: Publication,
    stage: Stage,
    flagged: ObjectName,
    on_stage: Sequence[Assertion],
    warehouse: SnowflakeAdapter,
) -> BadRows:
    """Leave only the good rows in the stage. ``on_stage`` are the target's assertions, made to read the stage."""
    split = split_of(bind_conditions(row_conditions(on_stage, publication.name), warehouse), utc_now())
    warehouse.query(f"CREATE TRANSIENT TABLE {flagged} AS\n{split.query}")
    count = int(warehouse.query(f"SELECT COUNT({split.failed}) AS BAD FROM {flagged}")[0]["BAD"])
    if count:
        columns = ", ".join(map(quoting.quoted, split.columns))
        good = f"SELECT {columns} FROM {flagged} WHERE {split.failed} IS NULL"
        warehouse.query(f"INSERT OVERWRITE INTO {stage.name}\n{good}")
    return BadRows(publication, split, flagged, count, stage.rows)


def _output(publication: Publication, warehouse: SnowflakeAdapter) -> TableOutput:
    assert publication.quarantine_to
    output = table_output("bad", publication.quarantine_to, publication.target, warehouse.dialect)
    # The command quarantine finds no bad rows in the target, and must not replace these with none.
    return replace(output, identity=(*output.identity, "publication"))
