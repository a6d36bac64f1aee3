"""Decides which assertions become DMFs and on what schedule, and why the others run as queries in the pipeline."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.model.assertion import (
    Assertion,
    ComparisonAssertion,
    DmfAssertion,
    EachRowAssertion,
    FreshnessAssertion,
    MetricAssertion,
    NumberAssertion,
    SchemaAssertion,
)
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import LAST_MODIFIED, SNOWFLAKE
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.spec.schedules import ON_CHANGE, ScheduleRefusedError, meaning, to_snowflake

ON_CHANGE_MISSES_STALLS = "a DMF that runs only on changes cannot notice that loads have stopped"
_NEEDS_CLOCK = "depends on the current time, which a DMF may not read"
_LONGEST_DATAHUB_ID = 255 - len("datahub__")


@dataclass
class Placement:
    """Where each assertion runs. ``schedules`` has an entry for each table whose assertions give a schedule."""

    in_pipeline: dict[str, str] = field(default_factory=dict)
    """Why an assertion cannot be a DMF, by its id."""
    schedules: dict[ObjectName, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def place(
    assertions: Iterable[Assertion],
    style: str,
    table_of: Callable[[Assertion], ObjectName] = lambda assertion: assertion.entity.table.assumed,
) -> Placement:
    """Decide where each enabled assertion runs.

    ``table_of`` gives an assertion's real table, so that two spellings of one table share a schedule.
    """
    placement = Placement()
    by_table: dict[ObjectName, list[Assertion]] = defaultdict(list)
    for assertion in (assertion for assertion in assertions if assertion.enabled):
        if reason := _why_no_dmf(assertion, style):
            placement.in_pipeline[assertion.id] = reason
            if isinstance(assertion, DmfAssertion) and assertion.entity.platform != SNOWFLAKE.name:
                message = "only Snowflake has DMFs, so this will be an error. Use a field metric or a sql assertion."
                placement.problems.append(warning(assertion.at("type"), message))
        else:
            by_table[table_of(assertion)].append(assertion)
    for table, dmfs in by_table.items():
        if schedule := _shared_schedule(dmfs, placement.problems):
            placement.schedules[table] = schedule
        for assertion in dmfs:
            if isinstance(assertion, FreshnessAssertion) and schedule == ON_CHANGE:
                _place_on_change_freshness(assertion, style, placement)
            if isinstance(assertion, DmfAssertion):
                placement.problems += _empty_table_warnings(assertion)
            elif style == "datahub":
                placement.problems += _datahub_problems(assertion)
    return placement


def why_no_dmf_sees_its_rows(assertion: Assertion) -> str | None:
    """Return why no DMF, of any style or on any schedule, can pick the rows that the assertion is about."""
    comparison = assertion if isinstance(assertion, ComparisonAssertion) else None
    if comparison and not comparison.on_one_connection:
        return "it compares with a table on another connection"
    if assertion.window or (comparison and comparison.theirs.window):
        return f"its window {_NEEDS_CLOCK}"
    return f"its period {_NEEDS_CLOCK}" if assertion.per else None


def _why_no_dmf(assertion: Assertion, style: str) -> str | None:
    schedule = assertion.schedule.kind if assertion.schedule else None
    freshness = assertion if isinstance(assertion, FreshnessAssertion) else None
    out_of_reach = why_no_dmf_sees_its_rows(assertion)
    warns = isinstance(assertion, (EachRowAssertion, NumberAssertion)) and assertion.warn is not None
    warns = warns and not isinstance(assertion, DmfAssertion)  # Its function is used as it is, in either style.
    volatile = (
        None
        if isinstance(assertion, DmfAssertion)
        else next((sql.volatile for sql in assertion.sql if sql.volatile), None)
    )
    reasons = (
        (schedule == "manual", "its schedule is manual"),
        (assertion.entity.conn, "it has a connection of its own"),
        (not assertion.entity.can_have_dmfs, "only Snowflake has DMFs"),
        (isinstance(assertion, SchemaAssertion), "a DMF cannot read a table's schema"),
        (out_of_reach, out_of_reach),
        (assertion.groups and assertion.needs_history, "a DMF returns one number, and each group needs a history"),
        (volatile, f"its SQL uses {volatile}, which a DMF may not use"),
        (freshness and freshness.source != LAST_MODIFIED, "a DMF can only read a last-modified column"),
        (freshness and not freshness.lookback, "a DMF can only check a fixed lookback_interval"),
        (freshness and freshness.as_of is not None, "a DMF measures an age from its own run, and not from as_of"),
        (freshness and schedule == "on_table_change" and style == "native", ON_CHANGE_MISSES_STALLS),
        (
            assertion.needs_history and style == "datahub",
            "a DMF of the datahub style cannot use earlier values",
        ),
        (warns and style == "datahub", "a DMF of the datahub style only passes or fails, and cannot warn"),
    )
    return next((reason for applies, reason in reasons if applies), None)


def _shared_schedule(dmfs: Sequence[Assertion], problems: list[Problem]) -> str | None:
    first: tuple[Assertion, str] | None = None
    for assertion in dmfs:
        if not assertion.schedule:
            continue
        try:
            parameter = to_snowflake(assertion.schedule)
        except ScheduleRefusedError as error:
            problems.append(Problem(assertion.at("schedule"), str(error)))
            continue
        first = first or (assertion, parameter)
        if meaning(parameter) != meaning(first[1]):
            message = (
                f"all DMFs on {assertion.entity.table} share one schedule, but this is '{parameter}' and "
                f"{first[0].at('schedule')} has '{first[1]}'. Make them the same, or make one {{type: manual}}."
            )
            problems.append(Problem(assertion.at("schedule"), message))
    return first[1] if first else None


def _place_on_change_freshness(assertion: Assertion, style: str, placement: Placement) -> None:
    if style == "native":
        placement.in_pipeline[assertion.id] = ON_CHANGE_MISSES_STALLS
    else:
        message = f"{ON_CHANGE_MISSES_STALLS}, so this can only catch old rows being loaded. Use a cron or an interval."
        placement.problems.append(warning(assertion.at("schedule"), message))


def _empty_table_warnings(assertion: DmfAssertion) -> Iterable[Problem]:
    """Warn if a DMF would pass on an empty table, because Snowflake stores its NULL as 0.

    This concerns only functions that no query can call. For the others, ``results`` confirms a 0 by query.
    """
    function, condition = assertion.function, assertion.condition
    if not (assertion.system_name and assertion.fields and assertion.only_scheduled):
        return
    counts = function.name.endswith(("_COUNT", "_PERCENT")) or function.name == "ACCEPTED_VALUES"
    fixed = not assertion.learned and condition.operator != conditions.ANYTHING
    if fixed and not counts and not assertion.pass_on_no_data and conditions.holds(condition, Decimal(0)):
        message = f"with no values to measure, Snowflake stores {function.name} as 0, which passes. Check volume too."
        yield warning(assertion.at("function"), message)


def _datahub_problems(assertion: Assertion) -> Iterable[Problem]:
    assertion_id = assertion.id
    if (
        assertion_id.upper().lower() != assertion_id
        or "__" in f"_{assertion_id}"
        or len(assertion_id) > _LONGEST_DATAHUB_ID
    ):
        message = (
            f"DataHub reads the id from the function's name, in lower case and after the last '__', so it would "
            f"misread '{assertion_id}'. Use up to {_LONGEST_DATAHUB_ID} characters, "
            "with no capitals, '__' or leading '_'."
        )
        yield Problem(assertion.at("id"), message)
    if not isinstance(assertion, MetricAssertion) or METRICS[assertion.metric].unit != "percentage":
        return
    limits = conditions.numbers(assertion.condition)
    if limits and 0 < max(limits) <= 1:
        message = (
            f"{max(limits)} means {max(limits)}%. DataHub's compiler took it for {max(limits) * 100:f}%: "
            "if you relied on that, multiply it by 100."
        )
        yield warning(assertion.at("condition"), message)
