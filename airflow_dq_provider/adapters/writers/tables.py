"""The two ways to write a pair of tables together: with DDL inside the transaction, or before it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import uuid4

from airflow_dq_provider.adapters.writers.split import Existing, Output, Split, Writer, Written, has_columns_for
from airflow_dq_provider.model.errors import DataQualityError, ServiceError
from airflow_dq_provider.model.names import ObjectName

TableOutput = Output[ObjectName]


class TableWriter(Writer, ABC):
    @abstractmethod
    def write(self, split: Split, outputs: Sequence[TableOutput]) -> Written:
        """Read the source once, into a stage, and replace the outputs' rows from there. The bad table comes first."""

    @abstractmethod
    def describe(self, name: ObjectName) -> Existing | None:
        """Return None only if nothing has the name."""

    def ours(self, output: TableOutput) -> Existing | None:
        """Describe an output, and raise if someone else's object has its name."""
        existing = self.describe(output.place)
        output.require_ours(existing)
        return existing

    def _stage_beside(self, output: TableOutput) -> ObjectName:
        return output.place._replace(name=self._sql.platform.fold(f"dq_quarantine_{uuid4().hex}"))

    def _staged_types(self, stage: ObjectName) -> dict[str, str]:
        if not (staged := self.describe(stage)):
            raise ServiceError(f"the table {self._sql.shown(stage)}, which held the new rows, has been dropped.")
        return dict(staged.types)

    def _replace_rows(self, split: Split, output: TableOutput, stage: str) -> list[str]:
        table = self._sql.name(*output.place)
        return [
            f"DELETE FROM {table} WHERE {split.partition or 'TRUE'}",
            f"INSERT INTO {table} ({self._listed(split.columns_of(output.role))})\n"
            + self._new_rows(split, output.role, stage),
        ]

    def _tidy_up(self, statement: str) -> None:
        """Run a statement that cleans up. Its error is ignored, so that it does not hide an earlier one."""
        with suppress(ServiceError):
            self._query(statement)


def replaced_warning(output: TableOutput) -> str:
    return (
        f"{output.label} no longer had the columns of {output.source}, so it was created anew. "
        "Set up again whatever was attached to it, such as grants, indexes or DMFs."
    )


class TransactionWriter(TableWriter):
    """For platforms where one transaction can create, drop and fill tables."""

    def write(self, split: Split, outputs: Sequence[TableOutput]) -> Written:
        self._begin(outputs)
        try:
            written = self._write(split, outputs)
            self._query("COMMIT")
        except DataQualityError:
            self._tidy_up("ROLLBACK")
            raise
        return written

    def _begin(self, outputs: Sequence[TableOutput]) -> None:
        """Start the transaction, and keep other runs away from these outputs until it ends."""
        self._query("BEGIN")

    def _write(self, split: Split, outputs: Sequence[TableOutput]) -> Written:
        found = [self.ours(output) for output in outputs]
        name = self._stage_beside(outputs[0])._replace(database="", schema="")
        stage = self._sql.name(*name)
        self._query(f"CREATE TEMPORARY TABLE {stage} AS\n{split.query}")
        written, types = self._count(split, stage), self._staged_types(name)
        for output, existing in zip(outputs, found, strict=True):
            table = self._sql.name(*output.place)
            if existing and has_columns_for(split, output, existing, types):
                for statement in self._replace_rows(split, output, stage):
                    self._query(statement)
                continue
            if existing:
                self._query(f"DROP TABLE {table}")
                written.warnings.append(replaced_warning(output))
            self._query(f"CREATE TABLE {table} AS\n{self._new_rows(split, output.role, stage)}")
            self._mark(output)
        self._query(f"DROP TABLE {stage}")
        return written

    def _mark(self, output: TableOutput) -> None:
        self._query(f"COMMENT ON TABLE {self._sql.name(*output.place)} IS {self._sql.text(output.note)}")


@dataclass
class WritePlan:
    creations: dict[TableOutput, str] = field(default_factory=dict)
    """For each missing output, the statement that creates it without rows."""
    transaction: list[str] = field(default_factory=list)
    replacements: list[str] = field(default_factory=list)
    """One statement for each output whose columns have changed. They run last."""
    warnings: list[str] = field(default_factory=list)


class WarehouseWriter(TableWriter):
    """For platforms whose transactions can only change rows. A missing output is first created empty."""

    def write(self, split: Split, outputs: Sequence[TableOutput]) -> Written:
        for output in outputs:
            self.ours(output)
        stage = self._stage_beside(outputs[0])
        self._query(f"{self._create_stage(self._sql.name(*stage))} AS\n{split.query}")
        try:
            written = self._count(split, self._sql.name(*stage))
            plan = self.plan(stage, split, outputs)
            self.carry_out(plan)
            written.warnings += plan.warnings
        finally:
            self._tidy_up(f"DROP TABLE IF EXISTS {self._sql.name(*stage)}")
        return written

    def plan(self, stage: ObjectName, split: Split, outputs: Sequence[TableOutput]) -> WritePlan:
        """Return the statements that write the outputs from a table which holds the rows of ``split.query``."""
        source, types, plan = self._sql.name(*stage), self._staged_types(stage), WritePlan()
        for output in outputs:
            existing, rows = self.ours(output), self._new_rows(split, output.role, source)
            if existing and not has_columns_for(split, output, existing, types):
                plan.replacements.append(f"{self._replace(output)} AS\n{rows}")
                plan.warnings.append(replaced_warning(output))
                continue
            if not existing:
                create = f"CREATE TABLE IF NOT EXISTS {self._sql.name(*output.place)} {self._comment(output.note)}"
                plan.creations[output] = f"{create} AS\n{rows} AND FALSE"
            plan.transaction += self._replace_rows(split, output, source)
        return plan

    def carry_out(self, plan: WritePlan, together_with: Sequence[str] = ()) -> None:
        """Run a plan's statements. Those of ``together_with`` go first in the same transaction."""
        try:
            for output, statement in plan.creations.items():
                self._query(statement)
                self.ours(output)
            if statements := [*together_with, *plan.transaction]:
                self._commit(statements)
        except DataQualityError:
            for output in plan.creations:
                self._drop_if_unused(output)
            raise
        for statement in plan.replacements:
            self._query(statement)

    def _drop_if_unused(self, output: TableOutput) -> None:
        table = self._sql.name(*output.place)
        with suppress(DataQualityError):
            if self.ours(output) and not self._query(f"SELECT 1 AS DQ_ONE FROM {table} LIMIT 1"):
                self._query(f"DROP TABLE {table}")

    @abstractmethod
    def _commit(self, statements: Sequence[str]) -> None:
        """Run them as one transaction, in one request, so that a killed run leaves no transaction open."""

    @abstractmethod
    def _comment(self, note: str) -> str:
        """Return the clause of CREATE TABLE that gives it a comment."""

    @abstractmethod
    def _create_stage(self, name: str) -> str:
        """Return the statement, up to its AS, for a table that goes away by itself if this run is killed."""

    @abstractmethod
    def _replace(self, output: TableOutput) -> str:
        """Return the statement, up to its AS, that replaces an output. Raise if that could expose its rows."""
