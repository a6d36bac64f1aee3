"""``compile``: writes the DDL for an account that has none of our DMFs yet, as two SQL scripts and a report."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from airflow_dq_provider.dmf.compile import ddl
from airflow_dq_provider.dmf.compile.compiler import Dmf, Function, Target
from airflow_dq_provider.dmf.compile.declared_catalog import DeclaredCatalog
from airflow_dq_provider.dmf.compile.desired_state import (
    DesiredState,
    cross_table_warnings,
    desired_state,
    dmf_candidates,
    with_reasons,
)
from airflow_dq_provider.metrics.arguments import depends_on_type
from airflow_dq_provider.metrics.binding import Catalog, tables_of
from airflow_dq_provider.model.errors import invalid, raise_on_errors
from airflow_dq_provider.model.names import TableRef
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.tables import UNSTATED, ColumnType
from airflow_dq_provider.sql import quoting

DEFINITIONS, ASSOCIATIONS, REPORT = "dmf_definitions.sql", "dmf_associations.sql", "compile_report.json"
_DECLARE = "these times are read in the session's. List it with its type in meta.entity_schema."
_HEADER = "-- Written by airflow-dq. Edit the assertions, not this file.\n"


@dataclass(frozen=True)
class Compiled:
    project: Project
    desired: DesiredState
    warnings: tuple[Problem, ...]

    @cached_property
    def functions(self) -> list[Function]:
        return list({dmf.function.name: dmf.function for dmf in self.desired.dmfs if dmf.function}.values())

    def definitions(self) -> Iterator[str]:
        # A function of the datahub style keeps its name when its body changes.
        replace = self.project.settings.style == "datahub"
        return (f"\n{ddl.create_function(function, replace=replace)};\n" for function in self.functions)

    def associations(self) -> Iterator[str]:
        for entry in self.desired.tables.values():
            yield f"\n{quoting.comment(str(entry.table.name))}\n"
            if entry.schedule:
                yield f"{ddl.set_schedule(entry.table, entry.schedule)};\n"
            by_target: dict[Target, list[Dmf]] = defaultdict(list)
            for dmf in entry.dmfs:
                by_target[dmf.target].append(dmf)
            additions = (str(ddl.addition(dmfs, self.project.settings)) for dmfs in by_target.values())
            for batch in ddl.batch_additions(additions):
                yield f"{ddl.attach(entry.table, batch)};\n"

    def counts(self) -> dict[str, int]:
        return {
            "dmfs": sum(len(entry.dmfs) for entry in self.desired.tables.values()),
            "functions": len(self.functions),
            "tables": len(self.desired.tables),
            "in_pipeline": len(self.desired.in_pipeline),
        }

    def report(self) -> dict[str, Any]:
        counts = self.counts()
        return {
            "format_version": 1,
            "style": self.project.settings.style,
            # These three are named as in the report of DataHub's compiler, for the scripts that read it.
            "num_processed": counts["dmfs"] + counts["in_pipeline"],
            "num_compile_succeeded": counts["dmfs"],
            "num_compile_failed": 0,
            "dmfs": [
                {**dmf.bound.assertion.to_json(), "function": str(dmf.target.function), "columns": dmf.target.columns}
                for dmf in self.desired.dmfs
            ],
            "in_pipeline": with_reasons(self.desired.in_pipeline),
            "problems": [problem.to_json() for problem in self.warnings],
        }

    def write(self, folder: Path) -> list[Path]:
        texts = {
            DEFINITIONS: [_HEADER, *self.definitions()],
            ASSOCIATIONS: [_HEADER, *self.associations()],
            REPORT: _report_lines(self.report()),
        }
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, pieces in texts.items():
                with (folder / name).open("w", encoding="utf-8", newline="") as file:
                    file.writelines(pieces)
        except OSError as error:
            raise invalid(None, f"cannot write to {error.filename}: {error.strerror}. Choose another folder.") from None
        return [folder / name for name in texts]


def _report_lines(report: dict[str, Any]) -> Iterator[str]:
    """Yield the report as JSON with one item on each line, so that it diffs well."""
    for position, (key, value) in enumerate(report.items()):
        items = ",\n    ".join(map(json.dumps, value)) if value and isinstance(value, list) else None
        text = f"[\n    {items}\n  ]" if items else json.dumps(value)
        yield f'{"," if position else "{"}\n  "{key}": {text}'
    yield "\n}\n"


def compile_project(project: Project, live_catalog: Callable[[list[TableRef]], Catalog]) -> Compiled:
    """Compile a project. Snowflake is queried only if the files do not declare every column that is needed."""
    project.settings.require_dmf_schema()
    desired = desired_state(project, DeclaredCatalog(project.loaded, partial=project.settings.style == "datahub"))
    if desired.missing:
        desired = desired_state(project, live_catalog(tables_of(dmf_candidates(project))))
    return finish(project, desired)


def finish(project: Project, desired: DesiredState) -> Compiled:
    """Return the compiled project with its warnings. Raise if an assertion can be neither a DMF nor a query."""
    problems = [*project.warnings, *desired.problems, *(problem for _, problem in (*desired.missing, *desired.refused))]
    for name, entry in desired.tables.items():
        if not entry.schedule:
            message = f"no schedule is given for {name}, so it keeps the one that it has, which by default is hourly."
            problems.append(warning(entry.dmfs[0].bound.assertion.location, message))
    problems += cross_table_warnings(desired, lambda _: "")
    if project.settings.style == "native":
        problems += _unstated_scales(desired)
    problems += _unstated_types(desired)
    problems += [
        warning(bound.assertion.at("condition"), f"if {bound.columns[0].name} has a time zone, {_DECLARE}")
        for bound in (dmf.bound for dmf in desired.dmfs)
        if bound.columns and bound.columns[0].type == UNSTATED and depends_on_type(bound.assertion)
    ]
    return Compiled(project, desired, raise_on_errors(problems, strict=project.strict))


def _unstated_scales(desired: DesiredState) -> Iterator[Problem]:
    warned = set()
    for dmf in (dmf for dmf in desired.dmfs if dmf.function):
        for name, type_ in (*dmf.bound.columns, *dmf.bound.filter_columns, *dmf.bound.group_columns):
            if type_ == ColumnType("NUMBER") and (dmf.bound.table.name, name) not in warned:
                warned.add((dmf.bound.table.name, name))
                message = f"{name} is declared as NUMBER, which has no decimals. If it has some, write NUMBER(p,s)."
                yield warning(dmf.bound.assertion.location, message)


def _unstated_types(desired: DesiredState) -> Iterator[Problem]:
    """Comparisons, groups, ``path`` and ``read_as`` are written for their columns' types, even in the datahub style."""
    for bound in (dmf.bound for dmf in desired.dmfs):
        unstated = dict.fromkeys(
            f"{side.table.name}.{column.name}"
            for side in bound.sides or [bound]
            for column in (*(side.columns if bound.sides or side.reading else ()), *side.group_columns)
            if column.type == UNSTATED
        )
        if unstated:
            message = (
                f"meta.entity_schema gives no type for {', '.join(unstated)}, so this DMF may differ from what apply "
                "makes, and 'results' would not find it. Declare the type in an assertion on that table, or use apply."
            )
            yield warning(bound.assertion.location, message)
